"""The backend's environment variables."""

import os

from hetero.backend import BackendUnavailableError


def is_chosen(variable: str, word: str) -> bool:
    """For a variable that is either unset or has this one word."""
    value = os.environ.get(variable, "")
    if value not in ("", word):
        raise BackendUnavailableError(f"{variable} is {value!r}", f"unset it, or set it to {word}")
    return value == word
