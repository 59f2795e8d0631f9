"""The one error that users are meant to see, and how to word any other."""

import logging

_LONGEST_CAUSE = 300
_log = logging.getLogger(__name__)


class InputError(ValueError):
    """Something the user can put right. The message is one plain line that names the cause."""


def is_expected(error: BaseException) -> bool:
    return isinstance(error, InputError | MemoryError)


def explain(error: BaseException) -> str:
    """One line for the user. An error that was not expected is also logged."""
    if is_expected(error):
        return "There is not enough memory." if isinstance(error, MemoryError) else str(error)
    _log.error("Unexpected error", exc_info=error)
    return f"Unexpected {type(error).__name__}: {' '.join(str(error).split())[:_LONGEST_CAUSE]}"
