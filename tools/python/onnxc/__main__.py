"""`python -m onnxc` is the command `onnxc`, for when that is not on the PATH."""

import os
import sys

from onnxc._paths import compiler_path

if __name__ == "__main__":
    os.execv(compiler_path(), ["onnxc", *sys.argv[1:]])
