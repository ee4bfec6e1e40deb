"""What the package raises. An argument of the wrong type is a plain TypeError."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Diagnostic:
    """A message about a schedule. `line` and `column` count from 1, and are 0 if it points nowhere."""

    message: str
    severity: str = "error"
    line: int = 0
    column: int = 0
    rendered: str = field(default="", repr=False)

    def __str__(self) -> str:
        return self.rendered.rstrip() or self.message


class Error(Exception):
    """Raised as such when the worker or Tilewright itself fails."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.diagnostics = list(diagnostics) or [Diagnostic(message)]


class RefusedError(Error, ValueError):
    """A schedule, problem, file or tensor cannot be accepted."""


class MissingError(Error, RuntimeError):
    """There is no GPU, or none that suits, or one of NVIDIA's libraries is absent."""


class WrongResultError(Error, RuntimeError):
    """A kernel failed its check, faulted or hung."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `result` is what the call had finished by then, or None."""

    def __init__(self, result: object = None) -> None:
        super().__init__(
            "interrupted" + ("" if result is None else "; this error's .result has what was finished")
        )
        self.result = result


def error_for(exit_status: int, diagnostics: Sequence[Diagnostic]) -> Error:
    """The error that stands for one of the command line's exit statuses."""
    kind = {1: WrongResultError, 2: RefusedError, 3: MissingError}.get(exit_status, Error)
    return kind("\n".join(map(str, diagnostics)), diagnostics)
