"""An installed onnxc, and projects that use it."""

import pytest

from harness import run_program
from harness.programs import BUILD


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """It is moved once installed, since nothing in it may depend on where it is."""
    folder = tmp_path_factory.mktemp("installed")
    run_program("cmake", "--install", BUILD, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "prefix")


@pytest.fixture
def cmake(prefix, tmp_path):
    """Configures and builds a project, and returns its build folder."""

    def build(source, *flags, generator="Ninja"):
        folder, search = tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"
        run_program("cmake", "-S", source, "-B", folder, "-G", generator, search, *flags)
        run_program("cmake", "--build", folder)
        return folder

    return build
