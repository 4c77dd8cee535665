"""PyTorch's layers and vision operators. A parameter with a default holds a layer or a weight."""

import torch
import torch.nn.functional as F
from torch import nn
from torch.nn.utils import parametrizations, rnn
from torchvision import ops
from torchvision.transforms import functional as transforms

from exporters.inputs import Program

torch.manual_seed(0)

CONVOLUTIONS: dict[str, Program] = {
    "conv1d": lambda signal, f=nn.Conv1d(4, 6, 3, 2, 2, dilation=2): f(signal),
    "conv1d_causal": lambda x, f=nn.Conv1d(8, 8, 4, padding=3, groups=8): f(x.transpose(1, 2))[
        ..., :-3
    ],
    "conv2d_same": lambda image, f=nn.Conv2d(4, 6, (4, 3), padding="same", groups=2): f(image),
    "conv2d_reflect": lambda image, f=nn.Conv2d(4, 4, 3, 2, 1, padding_mode="reflect"): f(image),
    "conv3d": lambda volume, f=nn.Conv3d(2, 3, 3, (1, 2, 2), 1): f(volume),
    "conv_block": lambda image, f=ops.Conv2dNormActivation(4, 4), g=nn.PReLU(4): g(
        f(image) - image
    ),
    "conv_weight_norm": lambda signal, f=parametrizations.weight_norm(nn.Conv1d(4, 3, 3)): f(
        signal
    ),
    "conv_by_input": lambda image: F.conv2d(image, image[:, :, :3, :3]),
    "conv_per_sample": lambda image: F.conv2d(
        image.flatten(0, 1)[None], image[:, :, :3, :3], groups=image.shape[0]
    ),
    "transposed1d": lambda signal, f=nn.ConvTranspose1d(4, 2, 8, 4, 2): f(signal),
    "transposed2d": lambda image, f=nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2): f(image),
    "transposed3d": lambda volume, f=nn.ConvTranspose3d(2, 2, 2, 2): f(volume),
    "patches": lambda image, f=nn.Conv2d(4, 8, 4, 4): f(image).flatten(2).transpose(1, 2),
    "squeeze_excite": lambda image, f=ops.SqueezeExcitation(4, 2): f(image),
    "unfold": lambda image: F.unfold(image, (3, 2), dilation=2, padding=1, stride=2),
    "fold": lambda image: F.fold(F.unfold(image, 3, stride=2), image.shape[2:], 3, stride=2),
    "pixel_shuffle": lambda image: F.pixel_unshuffle(F.pixel_shuffle(image, 2) + 1, 2),
    "channel_shuffle": lambda image: image.unflatten(1, (2, 2)).transpose(1, 2).flatten(1, 2),
}

POOLS: dict[str, Program] = {
    "max_pool": lambda image: (
        F.max_pool2d(image, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(image, 2),
    ),
    "max_pool_indices": lambda image: F.max_pool2d(image, 2, 2, dilation=2, return_indices=True),
    "max_unpool": lambda image: F.max_unpool2d(*F.max_pool2d(image, 2, return_indices=True), 2),
    "average_pool": lambda image: [F.avg_pool2d(image, 3, 2, 1, True, c) for c in (False, True)],
    "pool1d": lambda signal: (
        F.avg_pool1d(signal, 4, 3, 2),
        F.max_pool1d(signal, 3, 3, 1, 1, True),
    ),
    "pool3d": lambda volume: (
        F.avg_pool3d(volume, 2, ceil_mode=True),
        F.max_pool3d(volume, 3, 2, 1),
    ),
    "global_pool": lambda image: (F.adaptive_avg_pool2d(image, 1), F.adaptive_max_pool2d(image, 1)),
    "adaptive_pool": lambda image: F.adaptive_avg_pool2d(image, (3, 5)),
    "pooled_features": lambda image, f=nn.Linear(4, 3): f(  # type: ignore[misc]
        F.adaptive_avg_pool2d(image, 1).squeeze()
    ),
    "lp_pool": lambda image: F.lp_pool2d(image, 2, 3, 2),
    "peaks": lambda image: (F.max_pool2d(image, 3, 1, 1) == image).nonzero(),
}

NORMS: dict[str, Program] = {
    "layer_norm": lambda x, f=nn.LayerNorm(8): (f(x), f(x + 100)),
    "batch_norm": lambda rows, f=nn.BatchNorm1d(6): f(rows),
    "batch_statistics": lambda image, f=nn.BatchNorm2d(4, track_running_stats=False): f(image),
    "group_norm": lambda image, f=nn.GroupNorm(2, 4): f(image),
    "instance_norm": lambda signal, f=nn.InstanceNorm1d(4, affine=True): f(signal),
    "rms_norm": lambda x, f=nn.RMSNorm(8): f(x),
    "rms_norm_by_hand": lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6),
    "local_response_norm": lambda image: F.local_response_norm(image, 3, 0.1),
}

RESAMPLING: dict[str, Program] = {
    "nearest_by_scale": lambda image: [F.interpolate(image, None, s) for s in (2, 3, 0.5, 1.7)],
    "nearest_to_size": lambda image: [F.interpolate(image, s) for s in ((78, 46), (5, 3))],
    "nearest_exact": lambda image: F.interpolate(image, (78, 21), mode="nearest-exact"),
    "bilinear": lambda image: [
        F.interpolate(image, (9, 17), None, "bilinear", a) for a in (False, True)
    ],
    "bilinear_by_scale": lambda image: [
        F.interpolate(image, None, s, "bilinear") for s in (2, 0.6, 1.05)
    ],
    "bicubic": lambda image: [F.interpolate(image, None, 1.5, "bicubic", a) for a in (False, True)],
    "antialias": lambda image: [
        F.interpolate(image, (5, 12), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")
    ],
    "linear": lambda signal: [F.interpolate(signal, size, mode="linear") for size in (1, 25)],
    "trilinear": lambda volume: F.interpolate(volume, scale_factor=(1, 2, 2), mode="trilinear"),
    "recomputed_scale": lambda image: F.interpolate(image, None, 0.7, recompute_scale_factor=True),
    "skip_connection": lambda image: image + F.interpolate(F.max_pool2d(image, 2), image.shape[2:]),
    "resize_bytes": lambda photo: transforms.resize(
        photo.permute(0, 3, 1, 2), [9, 9], transforms.InterpolationMode.NEAREST
    ),
    "grid_sample": lambda image, grid: [
        F.grid_sample(image, grid, mode, padding, align_corners=padding == "border")
        for mode in ("bilinear", "nearest")
        for padding in ("zeros", "border", "reflection")
    ],
    "grid_sample_bicubic": lambda image, grid: F.grid_sample(image, grid, "bicubic"),
    "affine_grid": lambda image, squares: F.grid_sample(
        image, F.affine_grid(squares[:, :2], image.shape)
    ),
}

DETECTION: dict[str, Program] = {
    "nms": lambda boxes, v: boxes[ops.nms(boxes, v, 0.3)[:5]],
    "nms_after_filter": lambda boxes, v: ops.nms(boxes[v > 0.5], v[v > 0.5], 0.5),
    "batched_nms": lambda boxes, v, labels: ops.batched_nms(boxes, v, labels, 0.2),
    "box_iou": lambda boxes: ops.box_iou(boxes, ops.box_convert(boxes, "cxcywh", "xyxy")),
    "clip_boxes": lambda boxes, image: ops.clip_boxes_to_image(boxes, image.shape[2:]),
    "small_boxes": lambda boxes: ops.remove_small_boxes(boxes, 2),
    "roi_align": lambda image, boxes: [
        ops.roi_align(image, [boxes], 3, 0.9, ratio, aligned)
        for ratio, aligned in [(2, False), (0, True)]
    ],
    "roi_pool": lambda image, boxes: ops.roi_pool(image, [boxes], (2, 3)),
    "deform_conv": lambda image, f=ops.DeformConv2d(4, 3, 3), g=nn.Conv2d(4, 18, 3): f(
        image, g(image)
    ),
}

SEQUENCES: dict[str, Program] = {
    "embedding": lambda ids, f=nn.Embedding(10, 4, padding_idx=0): f(ids),
    "embedding_bag": lambda ids, f=nn.EmbeddingBag(10, 4): f(ids),
    "embedding_bag_offsets": lambda labels, f=nn.EmbeddingBag(6, 4, mode="sum"): f(
        labels, torch.tensor([0, 1, 1])
    ),
    "bilinear_layer": lambda x, y, f=nn.Bilinear(8, 8, 3): f(x, y),
    "lstm": lambda x, f=nn.LSTM(8, 5, 2, batch_first=True, bidirectional=True): f(x),
    "lstm_projected": lambda x, f=nn.LSTM(8, 5, proj_size=3): f(x),
    "lstm_packed": lambda x, lengths, f=nn.LSTM(8, 5, bidirectional=True): rnn.pad_packed_sequence(
        f(rnn.pack_padded_sequence(x, lengths, True, enforce_sorted=False))[0], True
    ),
    "gru": lambda x, y, f=nn.GRU(8, 8, batch_first=True): f(x, y[None, :, 0].contiguous()),
    "rnn": lambda x, f=nn.RNN(8, 5, nonlinearity="relu", bias=False): f(x),
    "cells": lambda rows, f=nn.LSTMCell(6, 6), g=nn.GRUCell(6, 6): g(*f(rows)),
    "expert": lambda rows, v, f=nn.Linear(6, 6): rows.index_put((v > 0,), f(rows[v > 0])),
}

ATTENTION: dict[str, Program] = {
    "attention": lambda x, y: F.scaled_dot_product_attention(x[:, None], y[:, None], y[:, None]),
    "attention_causal": lambda image: F.scaled_dot_product_attention(
        image, image, image, is_causal=True
    ),
    "attention_masked": lambda x, mask: F.scaled_dot_product_attention(x, x, x, mask[:, None]),
    "attention_with_empty_rows": lambda x, mask: F.scaled_dot_product_attention(
        x, x, x, mask[:, None] & mask[..., None]
    ),
    "attention_grouped": lambda image: F.scaled_dot_product_attention(
        image, image[:, :2], image[:, 2:], enable_gqa=True
    ),
    "multi_head_attention": lambda x, mask, f=nn.MultiheadAttention(8, 2): f(
        *[x.transpose(0, 1)] * 3, key_padding_mask=~mask
    ),
    "encoder_layer": lambda x, f=nn.TransformerEncoderLayer(8, 2, 16, norm_first=True): f(x),
    "decoder_layer": lambda x, y, f=nn.TransformerDecoderLayer(8, 2, 16, batch_first=True): f(
        x, y, nn.Transformer.generate_square_subsequent_mask(x.shape[1]), tgt_is_causal=True
    ),
}

PROGRAMS = CONVOLUTIONS | POOLS | NORMS | RESAMPLING | DETECTION | SEQUENCES | ATTENTION
