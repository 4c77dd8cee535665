"""A text that grows in a decoder's cache, whichever engine runs the decoder."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import onnxc
from benchmarks import reference

Array = NDArray[Any]


class Text:
    """`empty` has the caches before the first token, in the order of the outputs after logits."""

    def __init__(
        self,
        run: Callable[[dict[str, Array]], Sequence[Array]],
        inputs: Sequence[str],
        empty: Mapping[str, Array],
    ) -> None:
        self._run, self._inputs = run, inputs
        self.caches, self.length = dict(empty), 0

    def append(self, tokens: ArrayLike) -> Array:
        """Returns the logits, with a row for each new token or only for the last."""
        ids = np.asarray(tokens, np.int64)[None]
        start, self.length = self.length, self.length + ids.size
        feed = {"input_ids": ids, "attention_mask": np.ones((1, self.length), np.int64)}
        if "position_ids" in self._inputs:
            feed["position_ids"] = np.arange(start, self.length)[None]
        logits, *presents = self._run(feed | self.caches)
        self.caches = dict(zip(self.caches, presents, strict=True))
        return np.asarray(logits[0])

    def continue_greedily(self, prompt: ArrayLike, count: int) -> list[int]:
        tokens: list[int] = []
        while len(tokens) < count:
            tokens.append(int(self.append(tokens[-1:] or prompt)[-1].argmax()))
        return tokens


def in_onnxc(model: onnxc.Model) -> Text:
    """For a model that was compiled with `--state auto`."""
    pasts = [model.inputs[info.partner] for info in model.outputs if info.partner is not None]
    empty = {}
    for past in pasts:
        _, *rest = past.shape or ()
        empty[past.name] = np.zeros(
            [1, *(x.min if isinstance(x, onnxc.Dim) else x or 0 for x in rest)], past.dtype
        )
    run = functools.partial(model.run, in_place=True)
    return Text(run, [info.name for info in model.inputs], empty)


def in_onnxruntime(path: Path) -> Text:
    """For a model from onnxruntime-genai's builder, whose configuration has the heads' size."""
    session = reference.session(path, threads=1)
    config = json.loads((path.parent / "genai_config.json").read_text())
    decoder = config["model"]["decoder"]
    sizes = {"batch_size": 1, "kv_cache_dim": decoder["head_size"]}
    sizes["past_sliding_length"] = decoder.get("sliding_window", {}).get("window_size", 0)
    types = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(int8)": np.int8}
    inputs = {info.name: info for info in session.get_inputs()}
    empty = {}
    for present in session.get_outputs()[1:]:
        names = (present.name.replace("present", past) for past in ("past_key_values", "past"))
        past = next(inputs[name] for name in names if name in inputs)
        shape = [x if isinstance(x, int) else sizes.get(x, 0) for x in past.shape]
        empty[past.name] = np.zeros(shape, types[past.type])
    return Text(functools.partial(session.run, None), list(inputs), empty)
