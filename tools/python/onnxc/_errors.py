"""What the package raises."""


class Error(Exception):
    """The base of all of onnxc's exceptions."""


class _StatusError(Error):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.status = status

    def __str__(self) -> str:
        return str(self.args[0])


class CompileError(_StatusError, RuntimeError):
    """The compiler failed. The message is its diagnostics, and `status` its exit status."""


class RunError(_StatusError, RuntimeError):
    """A run failed. `status` is the `onnxc_status`."""


class LoadError(Error, OSError):
    """A file is missing, or is not a compiled model that this package can run."""


class InputError(Error, ValueError):
    """An input has the wrong name, type or shape."""


class CompileWarning(UserWarning):
    """The compiler succeeded, but had something to say."""
