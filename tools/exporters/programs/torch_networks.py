"""Published architectures at toy sizes with random weights, for the code between their layers."""

from typing import Any

import torch
import transformers
from torch import nn
from torchvision import ops
from torchvision.models import detection, swin_transformer
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator

from exporters.inputs import Program

torch.manual_seed(0)


def tiny(kind: str, **settings: Any) -> Any:
    """One narrow layer of a Hugging Face model."""
    sizes = {"vocab_size": 10, "hidden_size": 16, "intermediate_size": 16, "initializer_range": 0.3}
    counts = {"num_hidden_layers": 1, "num_attention_heads": 2, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(kind, **(sizes | counts | settings))
    return transformers.AutoModel.from_config(config)


def decoder(kind: str, **settings: Any) -> Any:
    return tiny(kind, num_key_value_heads=1, use_cache=False, **settings)


def detector(kind: Any, **settings: Any) -> Any:
    """One of torchvision's, on a backbone of one layer."""
    model = kind(nn.Conv2d(3, 32, 3, 4), num_classes=3, **settings)
    # The usual first weights give all boxes the same score, up to rounding.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.reset_parameters()
    return model


def two_stages(kind: Any, **settings: Any) -> Any:
    regions = {"rpn_anchor_generator": ANCHORS, "rpn_post_nms_top_n_test": 8, "box_roi_pool": POOL}
    return detector(kind, box_detections_per_img=3, **SIZES, **regions, **settings)


ANCHORS = AnchorGenerator(((8, 16),), ((0.5, 1),))
POOL = ops.MultiScaleRoIAlign(["0"], 2, 2)
SIZES = {"min_size": 32, "max_size": 48}

DEBERTA = tiny("deberta-v2", relative_attention=True, position_buckets=4, pos_att_type="p2c|c2p")
MODERNBERT = tiny("modernbert", num_hidden_layers=2, local_attention=4)
GEMMA = decoder("gemma2", head_dim=8, sliding_window=3)
T5 = tiny("t5", d_kv=8, d_ff=16, num_decoder_layers=1, use_cache=False)
WAV2VEC = tiny("wav2vec2", conv_dim=[8], conv_stride=[2], conv_kernel=[3])
MASK_RCNN = two_stages(detection.MaskRCNN, mask_roi_pool=POOL)
KEYPOINT_RCNN = two_stages(
    detection.KeypointRCNN, keypoint_roi_pool=POOL, keypoint_head=nn.Conv2d(32, 512, 1)
)
RETINANET = detector(detection.RetinaNet, anchor_generator=ANCHORS, detections_per_img=3, **SIZES)
SSD = detector(
    detection.ssd.SSD,
    anchor_generator=DefaultBoxGenerator([[2]]),
    size=(16, 16),
    head=detection.ssd.SSDHead([32], [4], 3),
)

PROGRAMS: dict[str, Program] = {
    "bert": lambda ids, mask, f=tiny("bert"): f(ids, mask.long())[0],
    "roberta": lambda ids, mask, f=tiny("roberta"): f(ids, mask.long())[0],
    "mpnet": lambda ids, mask, f=tiny("mpnet"): f(ids, mask.long())[0],
    "deberta": lambda ids, mask, f=DEBERTA: f(ids, mask.long())[0],
    "modernbert": lambda ids, mask, f=MODERNBERT: f(ids, mask.long())[0],
    "longformer": lambda ids, f=tiny("longformer", attention_window=4): f(ids)[0],
    "clip_text": lambda ids, f=tiny("clip_text_model", eos_token_id=2): f(ids)[1],
    "t5": lambda ids, mask, f=T5: f(ids, mask.long(), ids)[0],
    "llama": lambda ids, mask, f=decoder("llama"): f(ids, mask.long())[0],
    "gemma": lambda ids, mask, f=GEMMA: f(ids, mask.long())[0],
    "bloom": lambda ids, mask, f=decoder("bloom"): f(ids, attention_mask=mask.long())[0],
    "wav2vec": lambda audio, f=WAV2VEC: f(audio)[0],
    "dino": lambda image, f=tiny("dinov2", image_size=8, patch_size=2): f(image[:, :3])[0],
    "swin": lambda nhwc, f=swin_transformer.SwinTransformerBlock(4, 2, [4, 4], [2, 2]): f(nhwc),
    "patch_merging": lambda nhwc, f=swin_transformer.PatchMerging(4): f(nhwc),
    "faster_rcnn": lambda image, f=two_stages(detection.FasterRCNN): f([image[0, :3]]),
    "mask_rcnn": lambda image, f=MASK_RCNN: f([image[0, :3]]),
    "keypoint_rcnn": lambda image, f=KEYPOINT_RCNN: f([image[0, :3]]),
    "retinanet": lambda image, f=RETINANET: f([image[0, :3]]),
    "ssd": lambda image, f=SSD: f([image[0, :3]]),
}
