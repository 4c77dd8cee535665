"""How far quantized models stray from the float one."""

from pathlib import Path

import numpy as np
import onnx

import onnxc
from benchmarks.accuracy import relative_error
from benchmarks.language.text import Array, Text, in_onnxc, in_onnxruntime

PROMPT, STEPS = 64, 32


def with_float_activations(model: Path) -> Path:
    """A copy beside the model, on the same weights, whose products have no `accuracy_level`."""
    proto, copy = onnx.load(model, load_external_data=False), model.with_name("exact.onnx")
    for node in proto.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    onnx.save(proto, copy)
    return copy


def logit_errors(model: Path, library: Path, tokens: Array) -> tuple[float, float]:
    """Of onnxc and of ONNX Runtime, against the same weights with float activations."""

    def logits(text: Text) -> Array:
        pieces = np.split(tokens[: PROMPT + STEPS], range(PROMPT, PROMPT + STEPS))
        return np.stack([text.append(piece)[-1] for piece in pieces])

    exact = logits(in_onnxruntime(with_float_activations(model)))
    ours, theirs = logits(in_onnxc(onnxc.load(library))), logits(in_onnxruntime(model))
    return relative_error(ours, exact), relative_error(theirs, exact)


def greedy_agreement(model: Path, library: Path, tokens: Array) -> int:
    """How many of `STEPS` tokens onnxc and ONNX Runtime generate alike before they part."""
    texts = in_onnxc(onnxc.load(library)), in_onnxruntime(model)
    ours, theirs = (text.continue_greedily(tokens[:PROMPT], STEPS) for text in texts)
    return int(np.cumprod(np.equal(ours, theirs)).sum())


def divergence(exact: Array, logits: Array) -> float:
    """The mean over the positions of KL(exact || logits), in nats."""

    def log_softmax(x: Array) -> Array:
        x = x - x.max(-1, keepdims=True)
        return np.asarray(x - np.log(np.exp(x).sum(-1, keepdims=True)))

    p, q = log_softmax(exact), log_softmax(logits)
    return float((np.exp(p) * (p - q)).sum(-1, dtype=np.float64).mean())


def gguf_logits(model: Path, tokens: Array) -> Array:
    """Of the file's weights in PyTorch. llama.cpp itself would round the activations too."""
    import torch
    from transformers import AutoModelForCausalLM

    network = AutoModelForCausalLM.from_pretrained(
        model.parent, gguf_file=model.name, dtype=torch.float32
    )
    with torch.no_grad():
        return np.asarray(network(torch.from_numpy(tokens)[None]).logits[0])
