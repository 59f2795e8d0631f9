"""The one error that users are meant to see, and how to word any other."""

import logging

_LONGEST_CAUSE = 300
_log = logging.getLogger(__name__)


class InputError(ValueError):
    """An error that the user can put right. Its message is one plain line that names the cause."""


def is_expected(error: BaseException) -> bool:
    """Tell whether an error comes from the input or from a lack of memory, and so is no bug."""
    return isinstance(error, InputError | MemoryError)


def explain(error: BaseException) -> str:
    """Return one line that tells the user of an error. An unexpected error is also logged."""
    if is_expected(error):
        return "There is not enough memory." if isinstance(error, MemoryError) else str(error)
    _log.error("Unexpected error", exc_info=error)
    return f"Unexpected {type(error).__name__}: {' '.join(str(error).split())[:_LONGEST_CAUSE]}"
