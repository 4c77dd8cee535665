"""Checks small seeded decoders from onnxruntime-genai's builder against ONNX Runtime."""

import argparse
import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import onnxc
from benchmarks import Failure
from benchmarks.accuracy import TOLERANCE, relative_error
from benchmarks.language import files
from benchmarks.language.text import Text, in_onnxc, in_onnxruntime
from benchmarks.processes import isolated

VOCABULARY, CONTEXT = 320, 64
SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": CONTEXT,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
# A prompt, single tokens, and several after a past. They pass the sliding windows.
PIECES = (11, 1, 1, 5, 1)
# Two engines that round to bytes, each in its own way, agree only this well.
BYTES_TOLERANCE = 0.05


@dataclass(frozen=True)
class Case:
    """`kind` and `config` are for transformers, and the rest for the builder."""

    kind: str
    config: dict[str, Any] = field(default_factory=dict)
    precision: str = "fp32"
    options: tuple[str, ...] = ()
    tolerance: float = TOLERANCE


_KINDS = ["sliding_attention", "full_attention"]
_WINDOWS = {"sliding_window": 8, "layer_types": _KINDS}
_GEMMA = {**_WINDOWS, "query_pre_attn_scalar": 32}
_EXPERTS = {**_WINDOWS, "num_local_experts": 4, "num_experts_per_tok": 2}
_SPARSE = {
    "layer_types": ["full_attention"] * 2,
    "num_dense_layers": 0,
    "num_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 64,
}
# The builder looks for a type beside those of the two kinds of layer.
_PLAIN_ROPE = {"rope_type": "default", "rope_theta": 1e4}
_TWO_ROPES = {**_PLAIN_ROPE, **dict.fromkeys(_KINDS, _PLAIN_ROPE)}
_LONG_ROPE = {
    "original_max_position_embeddings": 16,
    "rope_parameters": {
        "rope_type": "longrope",
        "type": "longrope",
        "short_factor": [1.0] * 16,
        "long_factor": [2.0] * 16,
    },
}
_TIED, _FLOATS = {"tie_word_embeddings": True}, ("accuracy_level=0",)
_INT8_CACHE = "kv_cache_quant_scheme=int8_per_tensor", "kv_cache_scale_file={}/scales.json"
CASES = {
    "llama": Case("llama"),
    "llama-int4": Case("llama", _TIED, "int4", _FLOATS),
    "llama-int4-bytes": Case("llama", _TIED, "int4", tolerance=BYTES_TOLERANCE),
    "llama-int8-cache": Case("llama", options=_INT8_CACHE, tolerance=BYTES_TOLERANCE),
    "mistral": Case("mistral", {"sliding_window": 8}),
    "qwen2": Case("qwen2", _TIED),
    "qwen3": Case("qwen3", _TIED),
    "qwen3-int4": Case("qwen3", {}, "int4", _FLOATS),
    "gemma": Case("gemma"),
    "gemma2": Case("gemma2", _GEMMA | {"attn_logit_softcapping": 2.0}),
    "gemma3": Case("gemma3_text", _GEMMA | {"rope_parameters": _TWO_ROPES}),
    "phi2": Case("phi", {"num_key_value_heads": 4}),
    "phi3": Case("phi3", {"original_max_position_embeddings": CONTEXT}),
    "phi3-long": Case("phi3", _LONG_ROPE),
    "gpt-oss": Case("gpt_oss", _EXPERTS),
    "lfm2-moe-int4": Case("lfm2_moe", _SPARSE, "int4", _FLOATS),
    "lfm2": Case("lfm2", {"layer_types": ["conv", "full_attention"]}),
}


def write_checkpoint(case: Case, folder: Path) -> None:
    """Every parameter is random, gains and biases too, so that leaving one out shows."""
    import tokenizers
    import torch
    import transformers

    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The builder runs in a fork, where a thread pool would hang.
    config = transformers.AutoConfig.for_model(case.kind, **(SMALL | case.config))
    # The builder reads this of Gemma 3, though transformers no longer keeps it.
    type(config).rope_local_base_freq = 1e3
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.08 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    words = tokenizers.models.WordLevel({f"t{i}": i for i in range(VOCABULARY)}, "t0")
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer(words))
    tokenizer.save_pretrained(folder)
    steps = {"k_scales": [0.04, 0.05], "v_scales": [0.03, 0.04]}
    (folder / "scales.json").write_text(json.dumps({"scales": steps}))


def worst_error(model: Path) -> float:
    tokens = np.random.default_rng(0).integers(0, VOCABULARY, sum(PIECES))

    def logits(text: Text) -> list[Any]:
        return [text.append(piece) for piece in np.split(tokens, np.cumsum(PIECES)[:-1])]

    try:
        compiled = onnxc.compile(model, state="auto", context=CONTEXT, threads=2)
    except onnxc.CompileError as error:
        raise Failure(str(error)) from None
    return max(map(relative_error, logits(in_onnxc(compiled)), logits(in_onnxruntime(model))))


def check(case: Case, folder: Path) -> str:
    if not (folder / "genai_config.json").exists():
        write_checkpoint(case, folder / "checkpoint")
    options = [option.format(folder / "checkpoint") for option in case.options]
    model = files.genai_model(folder / "checkpoint", folder, case.precision, options)
    report = f"relative error {(error := isolated(worst_error, model)):.1e}"
    if error > case.tolerance:
        raise Failure(report)
    return report


def main() -> int:
    parser = argparse.ArgumentParser(prog="check-architectures", description=__doc__)
    parser.add_argument("names", nargs="*", default=CASES, help=f"some of {', '.join(CASES)}")
    parser.add_argument("--cache", type=Path, default=Path("build/architectures"))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CASES):
        parser.error(f"there is no case {unknown.pop()!r}")
    failures = 0
    for name in arguments.names:
        try:
            print(f"ok     {name}: {check(CASES[name], arguments.cache / name)}", flush=True)
        except Failure as failure:
            print(f"FAILED {name}: {failure}", flush=True)
            failures += 1
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
