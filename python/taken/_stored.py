from collections.abc import Iterable

from ._library import Path, call, library, text
from ._recording import Recording


def merge(inputs: Iterable[Path | Recording], output: Path) -> None:
    """Sums recordings and stored profiles into a stored profile, as `taken merge` does. Pass a Recording to
    give it options, or to read its warnings afterwards."""
    merger = call("taken_merger_new")
    try:
        for given in inputs:
            recording = given if isinstance(given, Recording) else Recording(given)
            call("taken_merger_add", merger, recording._handle, None)
        call("taken_merger_write", merger, text(output))
    finally:
        library().taken_merger_free(merger)
