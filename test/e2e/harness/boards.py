"""Runs models on microcontrollers under QEMU."""

import onnxc
from benchmarks.mcu import firmware
from harness.compare import assert_same_bits
from harness.quantized import full_range_inputs
from harness.replay import require


def run_on(core, model, feeds, like, folder, *, source=None, **options):
    """`source` is `gcc` or `clang`, to go through C."""
    board = firmware.BOARDS[core]
    require("clang-22", "arm-none-eabi-gcc", board.emulator()[0])
    compiler = getattr(board, source)() if source else ()
    done = firmware.run(
        model, list(feeds.values()), like, board, folder, source_compiler=compiler, **options
    )
    if "STACK" in done.stated and board.triple.endswith("hf"):  # Others call the helpers.
        assert done.stack <= done.stated["STACK"]
    return done


def check_same_bits(core, model, folder, **options):
    """Compares with a plain build for this machine, which shares no kernel with the core's."""
    feeds = full_range_inputs(model)
    expected = onnxc.compile(model, threads=1, O0=True).run(feeds)
    done = run_on(core, model, feeds, expected, folder, **options)
    assert_same_bits(done.outputs, expected)
    return done
