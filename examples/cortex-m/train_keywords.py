"""Trains the keyword spotter, and writes keywords.onnx and clips.h into the current folder.

The speech is synthesized, so the model shows the way to firmware and will not understand people.
Needs espeak-ng, torch, onnx and onnxc.
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn

import onnxc

WORDS = ["yes", "no", "up", "down", "left", "right", "stop", "go"]
VOICES = [f"{sex}{number}" for sex, count in (("m", 7), ("f", 5)) for number in range(1, count + 1)]
FRAMES, BANDS, HOP, WINDOW = 32, 16, 512, 1024
rng = np.random.default_rng(0)


def speak(word: str, voice: str) -> NDArray[Any]:
    """At 22050 Hz, with a random speed and pitch."""
    speed, pitch = rng.integers(130, 200), rng.integers(25, 75)
    command = f"espeak-ng --stdout -v en+{voice} -s {speed} -p {pitch} {word}".split()
    return np.frombuffer(subprocess.check_output(command)[44:], np.int16) / 32768


def spectrogram(speech: NDArray[Any]) -> NDArray[Any]:
    """[1, FRAMES, BANDS] of log energies, with the speech at a random place in some noise."""
    clip = rng.normal(0, 0.003, (FRAMES - 1) * HOP + WINDOW)
    start = rng.integers(4000)
    speech = speech[: len(clip) - start]
    clip[start : start + len(speech)] += speech * rng.uniform(0.3, 1)
    frames = np.lib.stride_tricks.sliding_window_view(clip, WINDOW)[::HOP] * np.hanning(WINDOW)
    edges = np.geomspace(8, WINDOW / 2, BANDS + 1).astype(int)[:-1]
    energies = np.add.reduceat(np.abs(np.fft.rfft(frames)) ** 2, edges, axis=1)
    return np.asarray(np.log(energies)[None] / 4, np.float32)


def examples(voices: list[str], takes: int) -> tuple[NDArray[Any], NDArray[Any]]:
    said = [(speak(word, voice), i) for voice in voices * 2 for i, word in enumerate(WORDS)] * takes
    return np.stack([spectrogram(x) for x, _ in said]), np.array([label for _, label in said])


def layer(inputs: int, outputs: int, window: int, stride: int = 1, groups: int = 1) -> list[Any]:
    conv = nn.Conv2d(inputs, outputs, window, stride, window // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU()]


def train(clips: NDArray[Any], labels: NDArray[Any]) -> Any:
    """A small DS-CNN."""
    torch.manual_seed(0)
    layers = layer(1, 32, 5, stride=2)
    for stride in 2, 1:
        layers += layer(32, 32, 3, stride, groups=32) + layer(32, 32, 1)
    net = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, len(WORDS)))
    optimizer = torch.optim.Adam(net.parameters(), 0.005)
    for _ in range(500):
        batch = rng.integers(len(clips), size=32)
        optimizer.zero_grad()
        scores = net(torch.from_numpy(clips[batch]))
        nn.functional.cross_entropy(scores, torch.from_numpy(labels[batch])).backward()
        optimizer.step()
    return net.eval()


def export(net: Any, clips: NDArray[Any]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        exported, profile = Path(folder, "float.onnx"), Path(folder, "profile")
        names = {"input_names": ["spectrogram"], "output_names": ["scores"]}
        torch.onnx.export(net, (torch.from_numpy(clips[:1]),), exported, dynamo=False, **names)
        onnxc.calibrate(exported, clips[:200], profile)
        onnxc.build(exported, "keywords.onnx", quantize="int8", calibration=profile, io_type="int8")


def write_clips(clips: NDArray[Any]) -> None:
    """One clip of each word, as the model's input codes."""
    graph = onnx.load("keywords.onnx").graph
    constants = {x.name: onnx.numpy_helper.to_array(x) for x in graph.initializer}
    reader = next(node for node in graph.node if "spectrogram" in node.input)
    scale, zero = (constants[name] for name in reader.input[1:])
    codes = np.clip(np.rint(clips / scale) + zero, -128, 127).astype(int)
    rows = "".join(f"{{{','.join(map(str, clip.ravel()))}}},\n" for clip in codes)
    words = ", ".join(f'"{word}"' for word in WORDS)
    Path("clips.h").write_text(
        "/* Written by train_keywords.py: each word, in a voice that it never heard. */\n"
        f"/* clang-format off */\nstatic const char *const words[] = {{{words}}};\n"
        f"static const int8_t clips[][{FRAMES * BANDS}] = {{\n{rows}}};\n"
    )


if __name__ == "__main__":
    training = examples(VOICES[1:], takes=5)
    export(train(*training), training[0])
    write_clips(examples(VOICES[:1], takes=1)[0][: len(WORDS)])
