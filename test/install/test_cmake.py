"""find_package(onnxc) and onnxc_add_model."""

import os
import shutil

import numpy as np
import onnx
import pytest

from harness import ROOT, parse, run_program
from harness.programs import BUILD
from harness.replay import require

DIGITS = ROOT / "examples/digits"
MAIN = """
#include "net.h"
#include <stdio.h>
int main(void) {
  float x[NET_X_COUNT] = {1}, y[NET_Y_COUNT];
  return net_run(NULL, x, y) || !printf("%g of %d", y[0], (int)NET_Y_COUNT);
}
"""


def project(folder, body):
    folder.mkdir(exist_ok=True)
    head = "cmake_minimum_required(VERSION 3.20)\nproject(p C)\nfind_package(onnxc 0.1 REQUIRED)\n"
    (folder / "CMakeLists.txt").write_text(head + body)
    return folder


def touch_after(path, build):
    """Even on a file system with a coarse clock."""
    latest = max(file.stat().st_mtime_ns for file in build.rglob("*"))
    while path.stat().st_mtime_ns <= latest:
        os.utime(path)


def test_a_tuning_file_is_found_in_the_source_folder(cmake, tmp_path):
    source = project(tmp_path / "p", "onnxc_add_model(net MODEL net.onnx TUNING net.tuning)\n")
    onnx.save(parse("(float[3] x) => (float[3] y) { y = Relu(x) }"), source / "net.onnx")
    shutil.copy(ROOT / "test/e2e/tuning/version1.json", source / "net.tuning")
    build = cmake(source)
    (source / "net.tuning").write_text("{")
    touch_after(source / "net.tuning", build)
    assert "net.tuning: error[E103]" in run_program("cmake", "--build", build, status=1).stdout


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_it_rebuilds_when_it_must(cmake, tmp_path, generator):
    def describe(extent):
        body = f"onnxc_add_model(net MODEL net.onnx DIM n={extent} CPU native)\n"
        body += "add_executable(app main.c)\ntarget_link_libraries(app net)"
        return project(tmp_path / "my project", body)

    def save(operator):
        model = parse(f"(float[n] x) => (float[n] y) {{ y = {operator}(x, w) }}", w=[2.0])
        (source / "data").unlink(missing_ok=True)
        onnx.save(
            model,
            source / "net.onnx",
            save_as_external_data=True,
            location="data",
            size_threshold=0,
        )

    def result_after_changing(name):
        touch_after(source / name, build)
        run_program("cmake", "--build", build)
        return run_program(build / "app").stdout

    source = describe(3)
    (source / "main.c").write_text(MAIN)
    save("Add")
    build = cmake(source, generator=generator)
    assert run_program(build / "app").stdout == "3 of 3"
    assert "Compiling" not in run_program("cmake", "--build", build).stdout

    np.float32([5]).tofile(source / "data")
    assert result_after_changing("data") == "6 of 3"
    save("Sub")
    assert result_after_changing("net.onnx") == "-1 of 3"
    describe(4)
    assert result_after_changing("CMakeLists.txt") == "-1 of 4"
    assert "Compiling" not in run_program("cmake", "--build", build).stdout


def test_it_follows_a_cross_toolchain(cmake):
    require("clang-22", "qemu-aarch64")
    build = cmake(
        ROOT / "examples/two-models",
        *("-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_C_COMPILER=clang-22"),
        "-DCMAKE_C_COMPILER_TARGET=aarch64-linux-gnu",
        "-DCMAKE_EXE_LINKER_FLAGS=-static -fuse-ld=lld",
    )
    assert run_program("qemu-aarch64", build / "two-models").stdout == "0 1 2 3 4 5 6 7 8 9\n"


@pytest.mark.parametrize(
    ("triple", "flags", "expected"),
    [
        (
            "arm-none-eabi",
            "-mcpu=cortex-m4 -mfloat-abi=hard",
            "thumbv7em-none-eabihf;--cpu=cortex-m4",
        ),
        ("arm-none-eabi", "-mcpu=cortex-m0plus", "thumbv6m-none-eabi;--cpu=cortex-m0plus"),
        ("arm-linux-gnueabihf", "", "armv7-linux-gnueabihf"),
        (
            "arm-none-eabi",
            "-mcpu=cortex-m4 -mfloat-abi=soft",
            "thumbv7em-none-eabi;--cpu=cortex-m4;--features=-fpregs",
        ),
        (
            "arm-none-eabi",
            "-mcpu=cortex-m7 -mfpu=fpv5-sp-d16 -mfloat-abi=hard",
            "thumbv7em-none-eabihf;--cpu=cortex-m7;--features=-fp64",
        ),
        (
            "arm-none-eabi",
            "-march=armv8.1-m.main+mve.fp -mfloat-abi=hard",
            "thumbv8.1m.main-none-eabihf;--features=+mve.fp",
        ),
        (
            "riscv32-unknown-elf",
            "-march=rv32imf -mabi=ilp32f",
            "riscv32-unknown-elf;--features=+m,-zca,-v,-e,+f,-d",
        ),
        ("aarch64-none-linux-android24", "", "aarch64-none-linux-android24"),
        (
            "armv7-none-linux-androideabi24",
            "-mfpu=neon -mfloat-abi=softfp",
            "armv7-none-linux-androideabi24",
        ),
        (
            "wasm32-unknown-emscripten",
            "-pthread",
            "wasm32-unknown-emscripten;--features=+atomics,+bulk-memory",
        ),
    ],
)
def test_flags_choose_the_target(cmake, tmp_path, triple, flags, expected):
    require("clang-22")
    build = cmake(
        project(tmp_path / "source", f'onnxc_add_model(net MODEL "{DIGITS}/digits.onnx")'),
        *("-DCMAKE_SYSTEM_NAME=Generic", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"),
        *("-DCMAKE_C_COMPILER=clang-22", f"-DCMAKE_C_COMPILER_TARGET={triple}"),
        f"-DCMAKE_C_FLAGS={flags}",
    )
    assert (build / "onnxc-models/net/net.flags").read_text().endswith(f"--target={expected}\n")


def test_outputs_hold_no_path(tmp_path):
    """Also shows that the build folder serves as an installation."""
    results = []
    for name in ("here", "somewhere/else"):
        (tmp_path / name).mkdir(parents=True)
        source = project(tmp_path / name, "onnxc_add_model(net MODEL digits.onnx WEIGHTS external)")
        shutil.copy(DIGITS / "digits.onnx", source)
        run_program("cmake", "-B", source / "build", f"-Donnxc_ROOT={BUILD}", source, "-GNinja")
        run_program("cmake", "--build", source / "build")
        stem = source / "build/onnxc-models/net/net"
        results.append([stem.with_suffix(s).read_bytes() for s in (".o", ".h", ".safetensors")])
    assert results[0] == results[1]


def test_a_stray_argument_is_explained(cmake, tmp_path):
    with pytest.raises(AssertionError, match="'net.onnx' follows no keyword"):
        cmake(project(tmp_path / "source", "onnxc_add_model(net net.onnx)"))


def test_a_subfolder_of_a_cxx_project_may_hold_the_model(cmake, tmp_path):
    models = tmp_path / "source/models"
    models.mkdir(parents=True)
    onnx.save(parse("(float[2] x) => (float[2] y) { y = Neg(x) }"), models / "net.onnx")
    (models / "CMakeLists.txt").write_text(
        "find_package(onnxc REQUIRED)\nonnxc_add_model(net MODEL net.onnx CPU native)"
    )
    (models.parent / "main.cpp").write_text(MAIN)
    (models.parent / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nadd_subdirectory(models)\n"
        "add_executable(app main.cpp)\ntarget_link_libraries(app net onnxc::shim)"
    )
    assert run_program(cmake(models.parent) / "app").stdout == "-1 of 2"
