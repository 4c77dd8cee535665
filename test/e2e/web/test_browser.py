"""The example, and a network with and without relaxed SIMD, in headless Chromium."""

import contextlib
import functools
import http.server
import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np

import onnxc
from benchmarks.web.node import NodeModel
from harness import ROOT, assert_close, networks, onnxruntime, random_inputs, run_program
from harness.replay import require
from onnxc._paths import compiler_path

CHROMIUM = [
    *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"),
    # It may reach nothing but the test's own server.
    *("--no-proxy-server", "--disable-background-networking", "--disable-component-update"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.put(self.rfile.read(int(self.headers["Content-Length"])))
        self.send_response(204)
        self.end_headers()


def visit(folder, page):
    """Serves the folder, opens the page, and returns the JSON that it posts."""
    handler = functools.partial(Handler, directory=folder)
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        server.posts = queue.Queue()
        threading.Thread(target=server.serve_forever).start()
        stack.callback(server.shutdown)
        address = f"http://127.0.0.1:{server.server_port}/{page}"
        command = [*CHROMIUM, f"--user-data-dir={folder}/profile", address]
        browser = stack.enter_context(subprocess.Popen(command, start_new_session=True))
        stack.callback(os.killpg, browser.pid, signal.SIGKILL)
        return json.loads(server.posts.get(timeout=600))


def test_in_chromium(tmp_path):
    require("chromium")
    example = ("make", "-sC", ROOT / "examples/web", f"ONNXC={compiler_path()}", f"OUT={tmp_path}")
    assert run_program(*example).stdout.startswith("3 (")

    model = networks.cnn()
    inputs = random_inputs(model, {"batch": 2})
    onnxc.build(model, tmp_path / "net.mjs", weights="external")
    as_json = {name: {"data": x.ravel().tolist(), "dims": x.shape} for name, x in inputs.items()}
    (tmp_path / "inputs.json").write_text(json.dumps(as_json))
    (tmp_path / "test.html").write_text('<body><script type="module" src="browser.mjs"></script>')
    shutil.copy(Path(__file__).with_name("browser.mjs"), tmp_path)
    found = visit(tmp_path, "test.html")

    assert "error" not in found
    assert found["drawn"] == [[digit, digit] for digit in "01236"]
    assert found["relaxed"]["relaxedSimd"] and not found["plain"]["relaxedSimd"]
    expected = [y.ravel() for y in onnxruntime(model)(inputs)]
    for form in ("relaxed", "plain"):
        assert_close(list(map(np.float32, found[form]["outputs"])), expected, form)
    in_node = NodeModel(tmp_path / "net.mjs")
    same = found["relaxed" if in_node.has_relaxed_simd else "plain"]["outputs"]
    assert [y.ravel().tolist() for y in in_node.run(inputs)] == same
