"""Cases that are exported from PyTorch, by either of its exporters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import timm
import torch
import transformers

from pretrained import samples
from pretrained.cases import Case, Feed

WHISPER = "openai/whisper-tiny"
DECODING_STEPS = 6


def export(
    case: Case,
    exporter: str,
    model: Any,
    call: Any,
    example: Feed,
    axes: Mapping[str, Mapping[int, str]],
    outputs: Sequence[str],
) -> None:
    """Exports `call(*inputs)`, which uses `model`. `axes` names the inputs' dynamic extents."""

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *inputs: Any) -> Any:
            return call(*inputs)

    dynamo = exporter == "dynamo"
    if dynamo:
        options = {"dynamic_shapes": (tuple(axes.get(name) for name in example),)}
    else:
        options = {"dynamic_axes": axes, "opset_version": 17}  # type: ignore[dict-item]
    torch.onnx.export(
        Wrapper().eval(),
        tuple(torch.from_numpy(value.copy()) for value in example.values()),
        case.model,
        input_names=list(example),
        output_names=outputs,
        dynamo=dynamo,
        **options,
    )


def resnet18(case: Case, exporter: str) -> None:
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    images = samples.photographs(224, 224)
    export(case, exporter, model, model, {"image": images}, {"image": {0: "batch"}}, ["logits"])
    case.save([{"image": images[:1]}, {"image": images}])


def detr(case: Case, exporter: str) -> None:
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def detect(pixels: Any) -> Any:
        found = model(pixel_values=pixels)
        return found.logits, found.pred_boxes

    pair = {"pixels": samples.photographs(320, 416)[1:]}
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    export(case, exporter, model, detect, pair, axes, ["logits", "boxes"])
    case.save([pair, {"pixels": samples.photographs(301, 451)[:1]}])


def distilgpt2(case: Case, exporter: str) -> None:
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name)
    config = model.config
    slots = [f"{layer}.{kind}" for layer in range(config.n_layer) for kind in ("key", "value")]
    carried = {f"past.{slot}": f"present.{slot}" for slot in slots}

    def step(ids: Any, mask: Any, positions: Any, *past: Any) -> Any:
        cache = transformers.DynamicCache()
        for layer in range(config.n_layer):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return result.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    def feed(start: int, end: int, batch: int = 1) -> Feed:
        return {
            "input_ids": np.tile(tokens[:, start:end], (batch, 1)),
            "attention_mask": np.ones((batch, end), np.int64),
            "position_ids": np.tile(np.arange(start, end), (batch, 1)),
        }

    def cache(length: int, batch: int = 1) -> Feed:
        shape = (batch, config.n_head, length, config.n_embd // config.n_head)
        return dict.fromkeys(carried, np.zeros(shape, np.float32))

    prompt = transformers.AutoTokenizer.from_pretrained(name)(samples.SENTENCES[2]).input_ids
    tokens = model.generate(torch.tensor([prompt]), max_new_tokens=DECODING_STEPS).numpy()
    axes = {
        "input_ids": {0: "batch", 1: "sequence"},
        "attention_mask": {0: "batch", 1: "total"},
        "position_ids": {0: "batch", 1: "sequence"},
        **{past: {0: "batch", 2: "past"} for past in carried},
    }
    example = feed(5, 8, batch=2) | cache(5, batch=2)
    export(case, exporter, model, step, example, axes, ["logits", *carried.values()])
    steps = [feed(position, position + 1) for position in range(len(prompt), tokens.shape[1])]
    case.save([feed(0, len(prompt)) | cache(0), *steps], carried)


def _whisper() -> tuple[Any, Any]:
    """The model, and the spectrograms of two pieces of speech."""
    extract = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    speech = samples.speech()
    clips = [speech, speech[: speech.size // 2]]
    features = extract(clips, sampling_rate=samples.SPEECH_RATE, return_tensors="np")
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
    return model, features.input_features


def whisper_encoder(case: Case, exporter: str) -> None:
    model, features = _whisper()
    encoder = model.model.encoder
    both, axes = {"features": features}, {"features": {0: "batch"}}
    export(case, exporter, encoder, lambda x: encoder(x).last_hidden_state, both, axes, ["audio"])
    case.save([{"features": features[:1]}, both])


def whisper_decoder(case: Case, exporter: str) -> None:
    model, features = _whisper()
    spectrograms = torch.from_numpy(features)
    audio = model.model.encoder(spectrograms).last_hidden_state.numpy()
    tokens = model.generate(spectrograms, language="en", return_dict_in_generate=True).sequences
    tokens = tokens.numpy()

    def decode(ids: Any, audio: Any) -> Any:
        # Without a mask the model looks for packed sequences, which TorchScript cannot export.
        mask = torch.ones_like(ids)
        states = model.model.decoder(ids, mask, encoder_hidden_states=audio, use_cache=False)
        return model.proj_out(states.last_hidden_state)

    both = {"input_ids": tokens[:, :7], "audio": audio}
    axes = {"input_ids": {0: "batch", 1: "sequence"}, "audio": {0: "batch"}}
    export(case, exporter, model, decode, both, axes, ["logits"])
    lengths = (1, 4, tokens.shape[1])
    case.save([*({"input_ids": tokens[:1, :n], "audio": audio[:1]} for n in lengths), both])
