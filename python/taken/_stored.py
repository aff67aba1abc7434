from collections.abc import Iterable

from ._library import Path, call, library, text
from ._recording import Notice, Recording, read_notices


def merge(inputs: Iterable[Path | Recording], output: Path) -> list[Notice]:
    """Sums recordings and stored profiles into a stored profile, as `taken merge` does, and returns the
    warnings about each of them and about the sum. Pass a Recording to give it options."""
    if isinstance(inputs, str):
        raise TypeError(f"expected a list, such as [{inputs!r}]")
    merger, notices = call("taken_merger_new"), []
    try:
        for given in inputs:
            recording = given if isinstance(given, Recording) else Recording(given)
            call("taken_merger_add", merger, recording._handle, None)
            notices += recording.warnings
        call("taken_merger_write", merger, text(output))
        return notices + read_notices(library().taken_merger_warning, merger)
    finally:
        library().taken_merger_free(merger)
