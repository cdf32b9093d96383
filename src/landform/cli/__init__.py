"""The command line: parse, call, print."""

import logging
import sys

from landform.cli.app import app
from landform.errors import InputError, LandformError


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar replaces the stream to keep itself below the text.
        print(self.format(record), file=sys.stderr, flush=True)


def main() -> None:
    """Exits with 2 on bad input, and with 1 if the work itself fails."""
    logger = logging.getLogger("landform")
    logger.handlers = [_ToStandardError()]
    logger.setLevel(logging.INFO)
    try:
        app(prog_name="landform")
    except (LandformError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError | PermissionError) else 1)
