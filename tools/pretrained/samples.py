"""Real inputs: sentences, photographs and speech."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from pydoc_data import topics
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from skimage import data, transform

from pretrained.cases import Feed

SENTENCES = (
    "Hello.",
    "A compiler turns a model into machine code ahead of time.",
    "The ferry leaves at dawn, unless the fog has not lifted by then.",
    "Whisk two eggs with the sugar, fold in the flour, and bake for twenty minutes.",
    "Although the committee had met on three separate occasions to discuss the bridge, nobody "
    "could say who would pay for it, when the work would start, or whether the old one, which "
    "had stood since 1887, was to be kept for pedestrians or sold for scrap.",
)

# "Hello world." and "The quick brown fox jumps over the lazy dog."
PHONEMES = ("həlˈoʊ wˈɜːld.", "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ.")
SPEECH_RATE = 16000
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


def _normalized(images: Sequence[NDArray[Any]], height: int, width: int) -> NDArray[np.float32]:
    """As NCHW, normalized as for ImageNet."""
    pixels = np.stack([transform.resize(image, (height, width)) for image in images])
    normalized = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalized.transpose(0, 3, 1, 2), np.float32)


def photographs(height: int, width: int) -> NDArray[np.float32]:
    return _normalized([data.chelsea(), data.astronaut(), data.coffee()], height, width)


def crops(count: int, size: int, seed: int) -> NDArray[np.float32]:
    """Random squares from the twelve photographs that scikit-image and scikit-learn bring."""
    from sklearn.datasets import load_sample_images

    colour = [data.chelsea(), data.astronaut(), data.coffee(), data.rocket()]
    colour += [data.stereo_motorcycle()[0], *load_sample_images().images]
    grey = [data.camera(), data.coins(), data.clock(), data.brick(), data.grass()]
    images = colour + [np.stack([image] * 3, axis=-1) for image in grey]
    rng = np.random.default_rng(seed)
    squares = []
    for index in range(count):
        image = images[index % len(images)]
        side = rng.integers(size, min(image.shape[:2]) + 1)
        top, left = (rng.integers(extent - side + 1) for extent in image.shape[:2])
        squares.append(image[top : top + side, left : left + side][:, :: rng.choice([1, -1])])
    return _normalized(squares, size, size)


def prose() -> list[str]:
    """The plain sentences of Python's language reference."""
    text = " ".join(" ".join(topics.topics.values()).split())
    sentences = dict.fromkeys(re.split(r"(?<=\.) ", text))
    return [each for each in sentences if re.fullmatch(r"[A-Z][a-z ,]{30,120}\.", each)]


def voice_file(suffix: str = "") -> Path:
    return Path(hf_hub_download("rhasspy/piper-voices", _VOICE + suffix))


def _voice_settings() -> Any:
    return json.loads(voice_file(".json").read_text())


def voice_feed(phonemes: str) -> Feed:
    """Piper's input, with both noise scales at zero."""
    table = _voice_settings()["phoneme_id_map"]
    ids = [number for symbol in "_".join(f"^{phonemes}$") for number in table[symbol]]
    return {
        "input": np.array([ids], np.int64),
        "input_lengths": np.array([len(ids)], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def speech() -> NDArray[np.float32]:
    """A sentence in Piper's voice, at SPEECH_RATE."""
    audio = onnxruntime.InferenceSession(voice_file()).run(None, voice_feed(PHONEMES[1]))[0].ravel()
    step = _voice_settings()["audio"]["sample_rate"] / SPEECH_RATE
    resampled = np.interp(np.arange(0, audio.size, step), np.arange(audio.size), audio)
    return np.asarray(resampled, np.float32)
