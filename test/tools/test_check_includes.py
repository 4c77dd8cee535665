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
