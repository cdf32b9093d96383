"""The exceptions that landform raises on purpose."""


class LandformError(Exception):
    """Root of landform's errors. The message gives what was found, what was expected and the remedy."""


class InputError(LandformError, ValueError):
    """A file, tensor or setting cannot be used as given."""


class BackendError(LandformError, RuntimeError):
    """The requested back end cannot run this call."""


class TrainingError(LandformError, RuntimeError):
    """Training had to stop before its schedule ended."""
