"""Programs for `tf.function`."""

from typing import Any

import tensorflow as tf

from exporters.inputs import Program


def written_to_array(x: Any) -> Any:
    steps = tf.TensorArray(tf.float32, tf.shape(x)[1])
    state = tf.zeros_like(x[:, 0])
    for t in tf.range(tf.shape(x)[1]):
        state = tf.tanh(state + x[:, t])
        steps = steps.write(t, state)
    return steps.stack()


def greedy_decoding(ids: Any) -> Any:
    while tf.shape(ids)[1] < 12:
        ids = tf.concat([ids, tf.reduce_sum(ids, 1, keepdims=True) % 10], 1)
    return ids


def loop_with_break(v: Any) -> Any:
    total = 0.0
    for value in v:
        if value > 1:
            break
        total += value
    return total


def kept_in_array(rows: Any) -> Any:
    kept = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[6])
    for row in rows:
        if row[0] > 0:
            kept = kept.write(kept.size(), row)
    return kept.stack()


ARITHMETIC: dict[str, Program] = {
    "division": lambda v, w, ints: (
        v // w,
        v % w,
        ints // -3,
        ints % 7,
        tf.math.divide_no_nan(v, w),
    ),
    "non_finite": lambda odd: (tf.math.is_finite(odd), tf.round(odd), tf.clip_by_value(odd, -1, 1)),
    "functions": lambda v, w: (
        tf.atan2(v, w),
        tf.math.erf(v),
        tf.math.rsqrt(v),
        tf.nn.gelu(v, True),
    ),
    "where": lambda rows, v: (tf.where(v[:, None] > 0, rows, 0.0), tf.where(rows > 1)),
    "reductions": lambda x: (
        tf.reduce_logsumexp(x, 1),
        tf.math.reduce_std(x),
        tf.reduce_any(x > 2, 1),
    ),
    "moments": lambda nhwc: (*tf.nn.moments(nhwc, [1, 2]), tf.argmax(nhwc, 3, tf.int32)),
    "cumsum": lambda x: tf.cumsum(x, 1, exclusive=True, reverse=True),
    "products": lambda x, y: (tf.matmul(x, y, transpose_b=True), tf.tensordot(x, y, [[1], [1]])),
    "einsum": lambda x, y: tf.einsum("bid,bjd->bji", x, y),
    "determinant": lambda squares: tf.linalg.det(squares),
    "cross_entropy": lambda rows, labels: tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels, rows
    ),
    "fake_quantize": lambda x: tf.quantization.fake_quant_with_min_max_args(x, -2, 2),
    "frames": lambda audio: tf.signal.frame(audio, 4, 2, pad_end=True),
    "strings": lambda ints: tf.strings.to_number(tf.strings.as_string(ints)),
}

SHAPES: dict[str, Program] = {
    "reshape": lambda x: tf.reshape(x, tf.concat([tf.shape(x)[:-1], [2, -1]], 0)),
    "strided_slices": lambda x: (x[:, ::-1], x[..., tf.newaxis, 1::3], x[-1, -2:], x[:, :0:-2]),
    "slice_by_value": lambda x, k: (x[..., k], x[:, :k], tf.slice(x, [0, 0, k], [-1, -1, 2])),
    "split_and_stack": lambda x: (
        *tf.split(x, [1, -1, 2], 2),
        tf.stack(tf.unstack(x, axis=2)[::2]),
    ),
    "tile": lambda x: (tf.tile(x, [1, tf.shape(x)[0], 2]), tf.broadcast_to(x[:1], tf.shape(x))),
    "repeat": lambda rows, labels: tf.repeat(rows, labels, 0),
    "pads": lambda nhwc: [
        tf.pad(nhwc, [[0, 0], [1, 2], [3, 0], [0, 0]], m) for m in ("REFLECT", "SYMMETRIC")
    ],
    "roll_and_reverse": lambda x: (tf.roll(x, -2, 1), tf.reverse(x, [0, 1])),
    "reverse_sequence": lambda x, lengths: tf.reverse_sequence(x, lengths, 1, 0),
    "sequence_mask": lambda lengths: tf.sequence_mask(lengths),
    "ranges": lambda v: (tf.range(tf.size(v), 0, -2), tf.linspace(0.0, 1.0, tf.size(v) + 2)),
    "meshgrid": lambda v, audio: tf.meshgrid(v, audio[0]),
    "eye": lambda rows: tf.eye(tf.shape(rows)[0]),
    "band_part": lambda image: (
        tf.linalg.band_part(image, -1, 0),
        tf.linalg.band_part(image, 1, 2),
    ),
    "diag_part": lambda image: tf.linalg.diag_part(image),
    "depth_to_space": lambda nhwc: tf.nn.space_to_depth(tf.nn.depth_to_space(nhwc, 2) + 1, 2),
}

INDEXING: dict[str, Program] = {
    "gather": lambda x, ids: (tf.gather(x, ids % 8, axis=2), tf.gather(x, ids % 8, batch_dims=2)),
    "gather_nd": lambda rows: tf.gather_nd(rows, tf.where(rows > 0)),
    "boolean_mask": lambda x, mask: tf.boolean_mask(x, mask),
    "one_hot": lambda ints: tf.one_hot(ints, 6, 2.0, -1.0, axis=0),
    "scatter_nd": lambda rows, v: tf.scatter_nd(tf.argsort(v)[:, None], rows, tf.shape(rows)),
    "scatter_update": lambda v: tf.tensor_scatter_nd_update(v, tf.where(v > 0), -v[v > 0]),
    "segment_sum": lambda rows, labels: tf.math.unsorted_segment_sum(rows, labels, 6),
    "segment_max": lambda rows, labels: tf.math.segment_max(rows, tf.sort(labels)),
    "partition": lambda rows, v: tf.dynamic_partition(rows, tf.cast(v > 0, tf.int32), 2),
    "top_k": lambda x: (*tf.math.top_k(x, 3), tf.sort(x, 1), tf.argsort(x, direction="DESCENDING")),
    "unique": lambda ints: tuple(tf.unique_with_counts(ints)),
    "bincount": lambda labels: tf.math.bincount(tf.cast(labels, tf.int32)),
    "ragged": lambda x, mask, lengths: tf.RaggedTensor.from_row_lengths(
        x[tf.sequence_mask(lengths, tf.shape(mask)[1])], lengths
    ).to_tensor(),
    "ctc_decoding": lambda x, lengths: tf.sparse.to_dense(
        tf.nn.ctc_greedy_decoder(tf.transpose(x, [1, 0, 2]), tf.cast(lengths, tf.int32))[0][0]
    ),
}

IMAGES: dict[str, Program] = {
    "resize": lambda nhwc: [
        tf.image.resize(nhwc, (78, 5), m) for m in ("nearest", "bilinear", "bicubic")
    ],
    "resize_v1": lambda nhwc: [
        tf.compat.v1.image.resize(nhwc, (78, 5), method, align_corners)
        for method in ("nearest", "bilinear")
        for align_corners in (False, True)
    ],
    "resize_with_pad": lambda nhwc: tf.image.resize_with_pad(nhwc, 16, 16),
    "resize_keeping_aspect": lambda nhwc: tf.image.resize(
        nhwc, (20, 20), preserve_aspect_ratio=True
    ),
    "crop_or_pad": lambda nhwc: tf.image.resize_with_crop_or_pad(nhwc, 11, 11),
    "central_crop": lambda nhwc: tf.image.central_crop(nhwc, 0.6),
    "crop_and_resize": lambda nhwc, boxes: tf.image.crop_and_resize(
        nhwc, boxes / 8, tf.zeros(tf.shape(boxes)[0], tf.int32), (3, 4)
    ),
    "standardization": lambda photo: tf.image.per_image_standardization(photo),
    "grayscale": lambda photo: tf.image.rgb_to_grayscale(photo / 255),
    "contrast": lambda nhwc: tf.image.adjust_contrast(nhwc, 2),
    "saturation": lambda photo: tf.image.adjust_saturation(photo / 255, 1.5),
    "atrous_conv": lambda nhwc: tf.nn.atrous_conv2d(nhwc, tf.ones((3, 3, 4, 2)), 2, "SAME"),
    "rot90": lambda nhwc: tf.image.rot90(nhwc),
    "sobel_edges": lambda nhwc: tf.image.sobel_edges(nhwc),
    "max_pool_with_argmax": lambda nhwc: tuple(tf.nn.max_pool_with_argmax(nhwc, 2, 2, "SAME")),
    "local_response_norm": lambda nhwc: tf.nn.local_response_normalization(nhwc, 1),
    "nms": lambda boxes, v: tf.gather(boxes, tf.image.non_max_suppression(boxes, v, 5, 0.3, 0.0)),
    "combined_nms": lambda boxes, rows: tuple(
        tf.image.combined_non_max_suppression(
            boxes[None, :, None], rows[None], 3, 8, clip_boxes=False
        )
    ),
}

CONTROL_FLOW: dict[str, Program] = {
    "cond": lambda x: tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x[:, :1]),
    "while_loop": lambda x: tf.while_loop(lambda a: tf.reduce_max(a) > 0.1, lambda a: [a / 2], [x]),
    "map_fn": lambda x: tf.map_fn(lambda a: tf.matmul(a, a, transpose_a=True), x),
    "scan": lambda rows: tf.scan(lambda state, row: state * 0.5 + row, rows, tf.zeros(6)),
    "foldl": lambda rows: tf.foldl(tf.maximum, rows, tf.zeros(6)),
    "written_to_array": written_to_array,
    "kept_in_array": kept_in_array,
    "nested_maps": lambda x: tf.map_fn(lambda a: tf.map_fn(tf.reduce_max, a), x),
    "switch_case": lambda x, k: tf.case([(k < 2, lambda: x + 1), (k < 3, lambda: -x)], lambda: x),
    "squeezed_indices": lambda rows, v: tf.gather(rows, tf.squeeze(tf.where(v > 0), 1)),
    "squeezed_pool": lambda nhwc: tf.nn.softmax(tf.squeeze(tf.reduce_mean(nhwc, [1, 2], True))),
    "greedy_decoding": greedy_decoding,
    "loop_with_break": loop_with_break,
}

PROGRAMS = ARITHMETIC | SHAPES | INDEXING | IMAGES | CONTROL_FLOW
