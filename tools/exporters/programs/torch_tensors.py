"""PyTorch programs without weights: arithmetic, shapes, indexing, reductions and sorting."""

import math
from typing import Any

import torch
import torch.nn.functional as F

from exporters.inputs import Program


def assigned(target: Any, where: Any, value: Any) -> Any:
    """`target[where] = value`, on a copy."""
    target = target.clone()
    target[where] = value
    return target


ARITHMETIC: dict[str, Program] = {
    "rounding": lambda odd: (odd.round(), odd.floor(), odd.ceil(), odd.abs(), odd.reciprocal()),
    "truncation": lambda v: ((v * 4).trunc(), (v * 4).frac(), torch.round(v, decimals=1)),
    "non_finite": lambda odd: (odd.isnan(), odd.isinf(), odd.isfinite(), odd.nan_to_num()),
    "clamps": lambda odd, v: (odd.clamp(-1, 1), odd.relu(), torch.maximum(odd, v), v.clamp(2, 1)),
    "logarithms": lambda odd: (odd.log(), odd.log1p(), odd.log2(), odd.rsqrt(), odd.exp()),
    "trigonometry": lambda v, w: (v.tan(), v.asin(), v.acos(), torch.atan2(v, w), (v * 99).sin()),
    "powers": lambda v, ints: (2**v, v.abs() ** v, v**3, v**-2, ints**2, v**ints),
    "float_division": lambda v, w: (v % w, v.fmod(w), v // w, v.div(w, rounding_mode="trunc")),
    "integer_division": lambda ints, k: (ints // k, ints % -k, ints / k, ints.fmod(k), ints // -3),
    "bits": lambda ints: (ints & 6, ints | 1, ints ^ 5, ~ints),
    "shifts": lambda labels, k: (labels << k, labels >> 1),
    "logic": lambda v, w: ((v > 0) ^ (w > 0), ~(v <= w), torch.logical_or(v, w)),
    "casts": lambda v: ((v * 9).int(), v.bool(), v.double().sin(), v.half(), (v > 0).float()),
    "bytes": lambda photo: (photo.permute(0, 3, 1, 2) / 255, photo.flip(-1), photo > 127),
    "to_bytes": lambda image: (image * 64 + 128).clamp(0, 255).round().to(torch.uint8),
    "blends": lambda v, w: (v.lerp(w, 0.3), v.addcmul(v, w, value=2), v.sub(w, alpha=3), v.sign()),
    "logit": lambda v: (v.sigmoid().logit(1e-3), F.logsigmoid(v), v.erf()),
    "special": lambda v, w: (torch.logaddexp(v, w), v.expm1(), v.sinc(), v.asinh(), v.erfc()),
    "activations": lambda x: (F.gelu(x), F.silu(x), F.mish(x), F.elu(x), F.selu(x), F.glu(x)),
    "hard_activations": lambda x: (F.hardswish(x), F.relu6(x), F.hardshrink(x), F.softshrink(x)),
    "soft_activations": lambda x: (F.softplus(x * 9, 2), F.celu(x), F.gelu(x, approximate="tanh")),
    "fake_quantize": lambda x: torch.fake_quantize_per_tensor_affine(x, 0.05, 3, -128, 127),
}

SHAPES: dict[str, Program] = {
    "heads": lambda x: x.view(*x.shape[:2], 2, -1).transpose(1, 2).flatten(0, 1),
    "unflatten": lambda x: x.unflatten(2, (2, 4)).movedim(3, 0),
    "view_as": lambda x, y: x.flatten().view_as(y) + y.reshape(-1, 8).sum(0),
    "squeeze_axis": lambda x: (x[:, :1].squeeze(1), x[..., None].squeeze(-1)),
    "squeeze_dynamic_axis": lambda x: x.squeeze(0).relu(),
    "squeeze_after_pool": lambda image: F.adaptive_avg_pool2d(image, 1).squeeze(),
    "expand": lambda x: (x[:, :1].expand(-1, x.shape[1], -1), x[0, 0].expand_as(x)),
    "repeat": lambda x: (x.repeat(2, 1, 3), x[0].repeat(x.shape[0], 1, 1), x.tile(2)),
    "repeat_interleave": lambda x: (x.repeat_interleave(2, 1), x.repeat_interleave(3, -1)),
    "repeat_by_counts": lambda rows, labels: rows.repeat_interleave(labels, 0),
    "cat_and_stack": lambda x, y: (torch.cat([x, y[:, 1:]], 1), torch.stack([x, y], -1)),
    "hstack": lambda v, w: (torch.hstack([v, w]), torch.vstack([v, w])),
    "chunk": lambda x: x.chunk(3, -1),
    "chunk_dynamic_axis": lambda image: image.chunk(2, 2),
    "split": lambda x: (*x.split([1, 3, 4], -1), *x.split([1, x.shape[1] - 1], 1)),
    "tensor_split": lambda image: image.tensor_split(3, -1),
    "unbind": lambda boxes: torch.stack(boxes.unbind(1)[::-1], -1),
    "flip_and_roll": lambda image: (image.flip(2, 3), image.roll((2, -3), (2, 3))),
    "roll_flat": lambda x: x.roll(3),
    "rot90": lambda image: image.rot90(1, (2, 3)),
    "pad_constant": lambda image: (F.pad(image, (1, 2, 0, 3), value=2), F.pad(image, (-1, 2))),
    "pad_mirrored": lambda image: [F.pad(image, (2, 1, 3, 0), m) for m in ("reflect", "replicate")],
    "pad_circular": lambda signal: F.pad(signal, (2, 3), "circular"),
    "pad_to_multiple": lambda image: F.pad(image, (0, -image.shape[3] % 8, 0, -image.shape[2] % 8)),
    "windows": lambda x: F.pad(x, (0, 0, 0, (4 - x.shape[1] % 4) % 4)).view(x.shape[0], -1, 4, 8),
    "center_crop": lambda image: image[..., (image.shape[3] - 5) // 2 :, :][..., :5],
    "sliding_windows": lambda audio: audio.unfold(1, 4, 2),
    "as_strided": lambda x: x.as_strided((2, 3), (3, 1), 1),
    "diagonal": lambda image: (image.diagonal(0, 2, 3), image.diagonal(-2, 2, 3)),
    "diag_embed": lambda v: v.diag_embed(),
    "triangles": lambda image: (image.triu(1), image.tril(-2)),
    "sizes_as_numbers": lambda x: x / x.shape[1] ** 0.5 + x.numel(),
    "relative_shift": lambda x: F.pad(x @ x.transpose(1, 2), (1, 0)).view(
        x.shape[0], -1, x.shape[1]
    )[:, 1:],
}

GENERATORS: dict[str, Program] = {
    "arange": lambda x: (torch.arange(x.shape[1]), torch.arange(x.shape[1] - 1, -1, -2)),
    "arange_of_floats": lambda x: torch.arange(0, x.shape[1], 0.3),
    "arange_to_a_value": lambda lengths: torch.arange(lengths.max()) < lengths[:, None],
    "linspace": lambda image: torch.linspace(-1, 1, image.shape[3]) * image,
    "eye": lambda rows: rows @ rows.T - torch.eye(rows.shape[0]),
    "filled": lambda x: (x.new_zeros(x.shape[0], 3), torch.full_like(x, 2), torch.ones(x.shape[1])),
    "meshgrid": lambda v, audio: torch.stack(torch.meshgrid(v, audio[0], indexing="ij"), -1),
    "causal_mask": lambda x: torch.full((x.shape[1], x.shape[1]), -math.inf).triu(1),
    "sinusoids": lambda x: x + (torch.arange(x.shape[1])[:, None] / 99 ** torch.arange(8.0)).sin(),
    "one_hot": lambda labels: F.one_hot(labels, 6),
}

INDEXING: dict[str, Program] = {
    "slices": lambda x: (x[:, -1], x[:, 1::2], x[:, :-1], x[:, -3:], x[..., None, 2:99]),
    "slice_by_value": lambda x, k: (x[:, :k], x[..., k : k + 2], x[..., k]),
    "narrow": lambda x: (x.narrow(1, x.shape[1] // 2, 1), x.select(1, x.shape[1] // 2)),
    "rotate_half": lambda x: torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2),
    "index_by_tensor": lambda rows, labels: (
        rows[:, labels],
        rows[:, -1 - labels],
        rows[:, [2, 0]],
    ),
    "index_by_two": lambda rows, v, labels: rows[v.argsort(), labels],
    "index_apart": lambda image, ids: image[:, ids % 4, :, ids % 7],
    "last_token": lambda x, lengths: x[torch.arange(x.shape[0]), lengths - 1],
    "gather": lambda x, ids: (x.gather(2, ids[..., None] % 8), x.index_select(2, ids[0] % 8)),
    "take": lambda rows, labels: rows.take(labels),
    "boolean_index": lambda x, mask: (x[mask], x[x > 1], x[:, mask[0]]),
    "masked_select": lambda x, mask: x.masked_select(mask[..., None]),
    "filter_twice": lambda rows, v: (kept := rows[v > 0])[kept[:, 0] > 0].sum(1),
    "filter_together": lambda rows, v: torch.cat([rows[v > 0], v[v > 0, None]], 1),
    "nonzero": lambda rows: (rows.relu().nonzero(), rows[torch.where(rows > 1)]),
    "masked_fill": lambda x, mask: x.masked_fill(~mask[..., None], -math.inf).softmax(1),
    "masked_scatter": lambda x, y, mask: x.masked_scatter(mask[..., None], y),
    "assign_slice": lambda x, y: assigned(x, (..., slice(0, None, 2)), y[..., :4]),
    "assign_row": lambda x: assigned(x, (slice(None), -1), 0),
    "assign_shifted": lambda ids: assigned(ids, (slice(None), slice(1, None)), ids[:, :-1]),
    "assign_where": lambda x: assigned(x, x < 0, 0.5),
    "assign_masked_rows": lambda x, y, mask: assigned(x, mask, y[mask] * 2),
    "assign_indexed": lambda rows, labels: assigned(rows, (torch.arange(rows.size(0)), labels), 9),
    "index_add": lambda rows, index: torch.zeros_like(rows).index_add(0, index, rows),
    "index_put": lambda v, index: v.index_put((index,), v, accumulate=True),
    "index_fill": lambda rows, index: rows.index_fill(0, index, -1),
    "index_copy": lambda rows, v: rows.index_copy(0, v.argsort(), rows),
    "scatter": lambda rows, labels: rows.scatter(1, labels[:, None], 1.0),
    "scatter_add": lambda rows, index: rows.scatter_add(0, index[:, None].expand_as(rows), rows),
    "scatter_max": lambda v, w, index: v.scatter_reduce(0, index, w, "amax"),
    "scatter_only": lambda v, w, index: v.scatter_reduce(0, index, w, "sum", include_self=False),
}

REDUCTIONS: dict[str, Program] = {
    "sums": lambda rows: (rows.sum(), rows.sum(0), rows.prod(1), (rows > 0).sum(0)),
    "masked_mean": lambda x, mask: (x * mask[..., None]).sum(1) / mask.sum(1, True).clamp(min=1),
    "moments": lambda x: (x.mean((0, 1)), x.std(1), x.var(-1, unbiased=False), *torch.var_mean(x)),
    "extremes": lambda x: (*x.max(1), *x.min(-1, True), x.amax((0, 2)), x.argmin(), x.max()),
    "extremes_with_ties": lambda ids: (ids.argmax(1), ids.argmin(0), *ids.max(1)),
    "any_and_all": lambda rows: ((rows > 1).any(1), (rows > -2).all(0), (rows > 3).any()),
    "norms": lambda x: (x.norm(), x.norm(1, 1), x.norm(3, -1), F.normalize(x, dim=1)),
    "matrix_norms": lambda x: (torch.linalg.norm(x, 1, (1, 2)), torch.linalg.norm(x, math.inf, 1)),
    "softmaxes": lambda image: (image.softmax(1), image.log_softmax(2), image.logsumexp((0, 3))),
    "cumsum": lambda x, mask: (x.cumsum(1), mask.long().cumsum(-1), x.flip(1).cumsum(1).flip(1)),
    "cumprod": lambda x: x.cumprod(-1),
    "logcumsumexp": lambda x: x.logcumsumexp(1),
    "diff": lambda audio: audio.diff(),
    "sort": lambda rows: (*rows.sort(0), *rows.sort(descending=True), rows.argsort(1).argsort(1)),
    "sort_with_ties": lambda ids: (*ids.sort(), *ids.sort(descending=True)),
    "topk": lambda x: (*x.topk(3), *x.topk(2, largest=False), *x.flatten().topk(5)),
    "topk_dynamic": lambda x, k: (*x.topk(k), *x.topk(x.shape[1] // 2 + 1, 1)),
    "top_p": lambda x: x.masked_fill(x.sort(descending=True)[0].softmax(-1).cumsum(-1) > 0.8, 0),
    "unique": lambda ints: torch.unique(ints, return_inverse=True, return_counts=True),
    "unique_rows": lambda ids: torch.unique(ids % 2, dim=1, return_counts=True),
    "unique_consecutive": lambda labels: torch.unique_consecutive(labels),
    "bucketize": lambda v: torch.bucketize(v, torch.tensor([-1.0, 0, 0.5])),
    "bincount": lambda labels: labels.bincount(minlength=6),
    "histc": lambda v: v.histc(5, -2, 2),
    "cross_entropy": lambda rows, labels: F.cross_entropy(rows, labels, ignore_index=2),
    "weighted_loss": lambda rows, labels: F.nll_loss(
        rows, labels, torch.arange(6.0), reduction="none"
    ),
    "losses": lambda x, y: (F.mse_loss(x, y), F.binary_cross_entropy_with_logits(x, y.sigmoid())),
}

PRODUCTS: dict[str, Program] = {
    "matmul": lambda rows, v: (rows.T @ rows, v @ rows, rows @ rows.T @ v, v @ v, v.outer(v)),
    "baddbmm": lambda x, y: torch.baddbmm(x[..., :1], x, y.transpose(1, 2), beta=0.5, alpha=2),
    "einsum": lambda x, y: [
        torch.einsum(e, x, y) for e in ("bid,bjd->bij", "...d,...d", "bij,bik")
    ],
    "einsum_diagonal": lambda squares: (
        torch.einsum("bii->bi", squares),
        torch.einsum("bii", squares),
    ),
    "einsum_of_three": lambda x, squares: torch.einsum("btd,bij,btj->id", x, squares, x[..., :3]),
    "tensordot": lambda x, y: torch.tensordot(x, y, ([0, 1], [0, 1])),
    "distances": lambda x, y: (
        torch.cdist(x, y),
        F.cosine_similarity(x, y),
        F.pairwise_distance(x, y),
    ),
    "cross": lambda rows: torch.linalg.cross(rows[:, :3], rows[:, 3:]),
    "determinant": lambda squares: (squares.det(), (squares + 5 * torch.eye(3)).logdet()),
    "integer_matmul": lambda ids: ids @ ids.T,
    "stft": lambda audio: torch.stft(
        audio, 8, 2, window=torch.hann_window(8), return_complex=False
    ),
    "spectrogram": lambda audio: torch.stft(audio, 8, 3, 6, return_complex=True).abs(),
    "rfft": lambda audio: torch.view_as_real(torch.fft.rfft(audio, norm="ortho")),
    "irfft": lambda audio: torch.fft.irfft(torch.fft.rfft(audio, 16) * 2),
    "fft2": lambda x: torch.fft.fft2(x).real,
    "spectral_filter": lambda image: torch.fft.irfft2(torch.fft.rfft2(image) * 2, image.shape[2:]),
}

# These combine the above as pre- and postprocessing does, mostly with extents that values decide.
IDIOMS: dict[str, Program] = {
    "decode_boxes": lambda rows: torch.cat(
        [(kept := rows[rows[:, 4] > 0])[:, :2] - kept[:, 2:4] / 2, kept[:, 4:].softmax(1)], 1
    ),
    "best_of_kept": lambda v: (kept := v[v > 0]).topk(kept.shape[0] // 2),
    "pad_kept": lambda rows, v: F.pad(kept := rows[v > 0], (0, 0, 0, 5 - kept.shape[0])),
    "kept_times_kept": lambda rows, v, w: (rows[v > 0] @ rows[w > 0].t()).softmax(1),
    "kept_flattened": lambda image: image[image[:, 0, 0, 0] > -9].flatten(1),
    "kept_indices": lambda rows, v: rows.index_select(0, (v > 0).nonzero().view(-1)).sum(0),
    "kept_squeezed": lambda rows, v: rows[(v > 0).nonzero().squeeze(1)],
    "bounding_box": lambda image: (image[0, 0] > 0).nonzero().amax(0),
    "crop_to_values": lambda image, k: F.interpolate(image[..., k : 2 * k + 2, k:], (6, 6)),
    "trim_padding": lambda x, mask: x[:, : mask.sum(1).max()],
    "collapse_repeats": lambda ids: ids[0, 1:][ids[0, 1:] != ids[0, :-1]],
    "durations": lambda v, labels: (
        (torch.arange(labels.sum())[:, None] < labels.cumsum(0)).float() @ v
    ),
    "class_means": lambda rows, labels: (
        (hot := F.one_hot(labels, 6).float()).t() @ rows / hot.sum(0)[:, None]
    ),
    "softmax_by_group": lambda v, labels: (
        v.exp() / torch.zeros(6).scatter_add(0, labels, v.exp())[labels]
    ),
    "nearest_code": lambda x, y: y[0][torch.cdist(x, y[:1]).argmin(-1)],
    "beam_step": lambda x: ((best := x.flatten(1).topk(3)[1]) // 8, best % 8),
    "penalize": lambda x, ids: x[:, 0].scatter(1, ids % 8, x[:, 0].gather(1, ids % 8) * 0.5),
    "write_cache": lambda x, k: assigned(
        torch.zeros(3, 24, 8), (0, slice(k, k + x.shape[1])), x[0]
    ),
    "add_to_slice": lambda image: assigned(
        image, (..., slice(1, -1), slice(1, -1)), image[..., 2:, 2:] + image[..., :-2, :-2]
    ),
    "focus": lambda image: torch.cat(
        [image[..., i:-1:2, j:-1:2].flatten(2) for i in (0, 1) for j in (0, 1)], 2
    ),
    "letterbox": lambda image: F.pad(image, (0, 32 - image.shape[3], 0, 32 - image.shape[2])),
    "crop_to_multiple": lambda image: image[..., : image.shape[2] // 4 * 4, :].unflatten(
        2, (-1, 4)
    ),
    "square_of_tokens": lambda x: (x @ x.transpose(1, 2)).flatten(1).view(-1, *x.shape[1:2] * 2),
    "relative_positions": lambda x: x[0, 0][
        (torch.arange(x.shape[1])[:, None] - torch.arange(x.shape[1])).clamp(-3, 3) + 3
    ],
    "preemphasis": lambda audio: torch.cat([audio[:, :1], audio[:, 1:] - 0.97 * audio[:, :-1]], 1),
    "in_half": lambda x, y: (x.half() @ y.half().transpose(1, 2)).softmax(-1),
    "in_double": lambda image: F.softmax(image.double().flatten(2).std(2), 1),
}

PROGRAMS = ARITHMETIC | SHAPES | GENERATORS | INDEXING | REDUCTIONS | PRODUCTS | IDIOMS
