"""Makes the wheel: as pip's build backend, or as `build_wheel.py FOLDER`.

Beside the Python package, it puts what `cmake --install` would into the environment's prefix, so
`onnxc` is the compiler itself and CMake finds the package through the PATH.
"""

import base64
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
STEM = f"{PROJECT['name']}-{PROJECT['version']}"
SCRIPTS = f"{STEM}.data/scripts/"


def _run(*command: str | Path) -> None:
    """The command has said what is wrong, and a traceback would bury that."""
    if subprocess.run(command, cwd=ROOT, check=False).returncode != 0:
        sys.exit(f"onnxc could not be built: `{shlex.join(map(str, command))}` failed.")


def _configure(build: Path) -> None:
    _run(ROOT / "tools/setup.sh", "compiler")
    compilers = [
        f"-DCMAKE_{language}_COMPILER={shutil.which(f'{name}-22') or name}"
        for language, name in (("C", "clang"), ("CXX", "clang++"))
    ]
    _run("cmake", "-B", build, "-G", "Ninja", f"-DPython3_EXECUTABLE={sys.executable}", *compilers)


def _installed_files() -> dict[str, bytes]:
    """From the build in $ONNXC_BUILD_DIR, or else from a fresh one."""
    if sys.platform != "linux":
        sys.exit("onnxc runs on Linux. It can compile models for other systems with --target.")
    with tempfile.TemporaryDirectory() as scratch:
        build = Path(os.getenv("ONNXC_BUILD_DIR") or Path(scratch, "build")).absolute()
        prefix = Path(scratch, "prefix")
        if not (build / "CMakeCache.txt").exists():
            _configure(build)
        jobs = os.getenv("JOBS") or str(len(os.sched_getaffinity(0)))
        _run("cmake", "--build", build, "-j", jobs, "-t", "onnxc-static", "onnxc-shim-shared")
        _run("cmake", "--install", build, "--prefix", prefix)
        (prefix / "bin/onnxc").unlink()
        _run("cmake", "--install", build, "--prefix", prefix, "--component", "static")
        files = _contents(prefix, f"{STEM}.data/data")
    files[SCRIPTS + "onnxc"] = files.pop(f"{STEM}.data/data/bin/onnxc")
    return files


def _contents(folder: Path, under: str) -> dict[str, bytes]:
    return {
        f"{under}/{path.relative_to(folder)}": path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _licenses() -> dict[str, bytes]:
    """Of the libraries that are linked in, as far as the system's packages state them."""
    packages = ("llvm-22-dev", "libprotobuf-dev", "libzstd-dev", "zlib1g-dev")
    paths = {name: Path("/usr/share/doc", name, "copyright") for name in packages}
    return {
        f"{STEM}.dist-info/licenses/{name}": path.read_bytes()
        for name, path in paths.items()
        if path.exists()
    }


def _metadata() -> bytes:
    lines = [
        "Metadata-Version: 2.1",
        f"Name: {PROJECT['name']}",
        f"Version: {PROJECT['version']}",
        f"Summary: {PROJECT['description']}",
        f"License: {PROJECT['license']['text']}",
        f"Requires-Python: {PROJECT['requires-python']}",
        "Description-Content-Type: text/markdown",
        *(f"Requires-Dist: {package}" for package in PROJECT["dependencies"]),
    ]
    for extra, packages in PROJECT["optional-dependencies"].items():
        lines.append(f"Provides-Extra: {extra}")
        lines += [f'Requires-Dist: {package}; extra == "{extra}"' for package in packages]
    return "\n".join([*lines, "", ""]).encode() + (ROOT / "README.md").read_bytes()


def _write_wheel(folder: str, files: dict[str, bytes], system: str) -> str:
    tag, info = f"py3-none-{system}", f"{STEM}.dist-info"
    purity = str(system == "any").lower()
    wheel_file = f"Wheel-Version: 1.0\nGenerator: onnxc\nRoot-Is-Purelib: {purity}\nTag: {tag}\n"
    files = files | {
        f"{info}/LICENSE": (ROOT / "LICENSE").read_bytes(),
        f"{info}/METADATA": _metadata(),
        f"{info}/WHEEL": wheel_file.encode(),
    }
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    path = Path(folder, f"{STEM}-{tag}.whl")
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if name.startswith(SCRIPTS) else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    """The compiler is built from this package's C++ sources."""
    return re.findall(r"(?m)^onnx==\S+", (ROOT / "tools/requirements.txt").read_text())


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    info = Path(metadata_directory, f"{STEM}.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_bytes(_metadata())
    return info.name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    files = _contents(ROOT / "tools/python/onnxc", "onnxc") | _installed_files() | _licenses()
    binaries = (data for data in files.values() if data.startswith(b"\x7fELF"))
    glibc = max(int(v) for data in binaries for v in re.findall(rb"GLIBC_2\.(\d+)", data))
    return _write_wheel(wheel_directory, files, f"manylinux_2_{glibc}_{platform.machine()}")


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    """The package of this checkout, which uses what `make build` leaves."""
    return _write_wheel(wheel_directory, {"onnxc.pth": bytes(ROOT / "tools/python")}, "any")


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    with tarfile.open(path, "w:gz") as archive, tempfile.TemporaryDirectory() as scratch:
        for name in tracked.split("\0")[:-1]:
            archive.add(ROOT / name, f"{STEM}/{name}")
        Path(scratch, "PKG-INFO").write_bytes(_metadata())
        archive.add(Path(scratch, "PKG-INFO"), f"{STEM}/PKG-INFO")
    return path.name


if __name__ == "__main__":
    print(Path(sys.argv[1], build_wheel(sys.argv[1])))
