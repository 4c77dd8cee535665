"""Runs the manual's shell and Python blocks, page by page, on stand-ins for the files they name."""

import os
import re
import shutil

import numpy as np
import pytest

import onnxc
from harness import ROOT, run_program
from harness.manual import IMAGE, blocks, classifier, commands, write_stand_ins
from harness.windows import HAS_WINE, WINE

ALL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The wheel's test follows the README.
PAGES = [page for page in ALL_PAGES if page.name not in ("README.md", "development.md")]

FOR_A_DEVICE = re.compile(r"gpu[ =]\"?native|torch\.")


def can_run(text):
    return not FOR_A_DEVICE.search(text)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if commands(page)], ids=lambda page: page.stem
)
def test_commands(page, prefix, tmp_path):
    if page.stem == "windows" and not HAS_WINE:
        pytest.skip("needs MinGW and Wine")
    write_stand_ins(tmp_path)
    (tmp_path / "build").symlink_to(prefix)
    shutil.copy(prefix / "lib/libonnxc-shim.a", tmp_path)
    environment = os.environ | {"PATH": f"{prefix}/bin:{WINE.parent}:{os.environ['PATH']}"}
    environment["CARGO_TARGET_DIR"] = str(tmp_path / "target")
    for line in filter(can_run, commands(page)):
        print("$", line)
        run_program("sh", "-c", line, cwd=tmp_path, env=environment)
    for block in blocks(page, "js"):
        (tmp_path / "app.mjs").write_text(block)
        run_program("node", "app.mjs", cwd=tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.stem
)
def test_python(page, tmp_path, monkeypatch):
    write_stand_ins(tmp_path)
    monkeypatch.chdir(tmp_path)
    onnxc.build("net.onnx", "net.so", cpu="native")
    names = {"onnxc": onnxc, "image": IMAGE, "array": IMAGE, "proto": classifier("batch")}
    names |= {"tokens": np.ones((3, 1), np.float32), "cache": np.ones(0, np.float32)}
    names |= {"images": [IMAGE], "held_out": [{"image": IMAGE}]}
    for block in filter(can_run, blocks(page, "python")):
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("page", ALL_PAGES, ids=lambda page: page.stem)
def test_links(page):
    for path, anchor in re.findall(r"\w`?\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (path or page.name)
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
