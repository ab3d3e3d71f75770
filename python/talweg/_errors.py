"""The exceptions that Talweg raises."""

from talweg._core import ErrorCode


class Error(RuntimeError):
    """A call has failed and changed nothing. `code` says why, for a program to act on."""

    def __init__(self, message: str, code: ErrorCode = ErrorCode.invalid_argument) -> None:
        super().__init__(message)
        self.code = code


class InputError(Error, ValueError):
    """An option or an argument is not one that the call can take."""
