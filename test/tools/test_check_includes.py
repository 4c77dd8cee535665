"""The check of which folder includes which."""

from check_includes import violations


def test_reports_only_forbidden_includes(tmp_path):
    (tmp_path / "lowering").mkdir()
    headers = ["dialects/A.h", "lowering/B.h", "mlir/C.h", "codegen/D.h", "onnx/E.h", "../F.h"]
    (tmp_path / "lowering/Pass.cpp").write_text("".join(f'#include "{h}"\n' for h in headers))
    assert list(violations(tmp_path)) == [
        "lowering/Pass.cpp:4: lowering/ may not use codegen/ (codegen/D.h)",
        "lowering/Pass.cpp:5: lowering/ may not use proto/ (onnx/E.h)",
        "lowering/Pass.cpp:6: include ../F.h by its path from the root",
    ]


def test_reports_a_circle_of_siblings(tmp_path):
    uses = {
        "codegen/cpu/a/deep/A.cpp": "codegen/cpu/b/B.h",
        "codegen/cpu/b/B.h": "codegen/cpu/c/C.h",
        "codegen/cpu/c/C.h": "codegen/cpu/a/A.h",
        # A folder's own files may use the folders in it, and be used by them.
        "codegen/gpu/Passes.cpp": "codegen/gpu/a/A.h",
        "codegen/gpu/a/A.h": "codegen/gpu/Config.h",
    }
    for file, header in uses.items():
        (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / file).write_text(f'#include "{header}"\n')
    (circle,) = violations(tmp_path)
    assert sorted(circle.split("\n  ")[1:]) == [
        f"{file}:1 includes {header}" for file, header in uses.items() if "cpu" in file
    ]

    (tmp_path / "codegen/cpu/b/B.h").unlink()
    assert not violations(tmp_path)
