"""Hands a data set to the compiler, as files."""

import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from onnxc._errors import InputError

# A folder or an archive, the inputs by name, or a model's one input.
Sample: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | NDArray[Any]
Samples: TypeAlias = Sample | Iterable[Sample]


def _save(sample: Any, path: Path) -> None:
    tensors = sample if isinstance(sample, Mapping) else {"": sample}
    with zipfile.ZipFile(path, "w") as archive:
        for name, tensor in tensors.items():
            with archive.open(f"{name or 'arr_0'}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array(file, np.asarray(tensor), allow_pickle=False)


def sample_paths(samples: Samples, scratch: Path) -> list[str]:
    """Arrays are written to `scratch` one sample at a time, so a generator may be long."""
    is_one = isinstance(samples, str | os.PathLike | Mapping) or hasattr(samples, "__array__")
    each: Any = [samples] if is_one else samples
    paths, folder = [], scratch / "samples"
    for index, sample in enumerate(each):
        if isinstance(sample, str | os.PathLike):
            paths.append(os.fspath(sample))
            continue
        if not folder.exists():
            folder.mkdir()
            paths.append(str(folder))
        _save(sample, folder / f"{index}.npz")
    if not paths:
        raise InputError("there are no samples")
    return paths
