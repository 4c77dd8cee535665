"""Cases whose ONNX file is downloaded, or comes from a converter other than PyTorch's."""

import importlib.metadata
import shutil

import numpy as np
from huggingface_hub import hf_hub_download

from pretrained import samples
from pretrained.cases import Case, Feed


def minilm(case: Case) -> None:
    from transformers import AutoTokenizer

    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), case.model)
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    text = list(samples.SENTENCES)
    batches = [text[:1], text[1:2], text[1:4], text, [" ".join(text * 2)], text[:4] * 4]
    case.save([dict(tokenizer(batch, padding=True, return_tensors="np")) for batch in batches])


def random_forest(case: Case) -> None:
    from skl2onnx import to_onnx
    from sklearn.datasets import load_digits
    from sklearn.ensemble import RandomForestClassifier

    images, labels = load_digits(return_X_y=True)
    images = images.astype(np.float32)
    forest = RandomForestClassifier(random_state=0).fit(images[:1200], labels[:1200])
    case.model.write_bytes(to_onnx(forest, images[:1]).SerializeToString())
    # Where the vote is tied, the label depends on the order of a sum, even within ONNX Runtime.
    votes = np.sort(forest.predict_proba(images[1200:]))
    decided = images[1200:][votes[:, -1] - votes[:, -2] > 1e-3]
    case.save([{"X": decided[:1]}, {"X": decided}])


def piper(case: Case) -> None:
    shutil.copyfile(samples.voice_file(), case.model)
    case.save([samples.voice_feed(phonemes) for phonemes in samples.PHONEMES])


def piper_packed(case: Case) -> None:
    other_voice = "en/en_US/john/medium/en_US-john-medium.onnx"
    shutil.copyfile(samples.voice_file(), case.compiled_model)
    shutil.copyfile(hf_hub_download("rhasspy/piper-voices", other_voice), case.model)
    case.save([samples.voice_feed(phonemes) for phonemes in samples.PHONEMES])


def silero_vad(case: Case) -> None:
    package = importlib.metadata.distribution("silero-vad")
    shutil.copyfile(str(package.locate_file("silero_vad/data/silero_vad.onnx")), case.model)

    def stream(rate: int, batch: int) -> list[Feed]:
        """Chunks of 32 ms, each with the 4 ms before it."""
        chunk, context = rate * 32 // 1000, rate * 4 // 1000
        audio = np.pad(speech[:: samples.SPEECH_RATE // rate], (4 * chunk, 0))
        rows = np.stack([np.roll(audio, -row * 8 * chunk) for row in range(batch)])
        feeds: list[Feed] = [
            {"input": rows[:, start : start + context + chunk], "sr": np.array(rate, np.int64)}
            for start in range(0, 24 * chunk, chunk)
        ]
        feeds[0]["state"] = np.zeros((2, batch, 128), np.float32)
        return feeds

    speech = samples.speech()
    case.save(stream(16000, 1) + stream(8000, 2), {"state": "stateN"})
