"""The exceptions that landform raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class LandformError(Exception):
    """Root of landform's errors. The message gives what was found, what was expected and the remedy."""


class InputError(LandformError, ValueError):
    """A file, tensor or setting cannot be used as given."""


class BackendError(LandformError, RuntimeError):
    """The requested back end cannot run this call."""


class TrainingError(LandformError, RuntimeError):
    """Training had to stop before its schedule ended."""


class ServiceError(LandformError, RuntimeError):
    """A language model's server kept failing."""


@contextmanager
def loading(what: str, remedy: str) -> Iterator[None]:
    """Turns a failure to download or read a model into one error. The libraries' own share no base class."""
    try:
        yield
    except LandformError:
        raise
    except Exception as error:
        raise InputError(f"Cannot load {what}: {' '.join(str(error).split())[:200].rstrip('.')}. {remedy}") from error
