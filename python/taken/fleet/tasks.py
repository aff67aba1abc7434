"""What the workers do. Results are files in the state folder, each written whole or not at all, so a task
that is repeated after a worker's death or an interruption finds its result or starts afresh."""
import dataclasses
import hashlib
import json
import os
import pathlib
import uuid
from collections.abc import Sequence

from .._library import Cause, Error, version
from .._recording import Notice, Recording
from .._stored import merge


@dataclasses.dataclass(frozen=True)
class Search:
    """Where the workers look for code."""
    symfs: str | None = None
    buildid_dir: str | None = None
    vmlinux: str | None = None
    kallsyms: str | None = None
    binaries: Sequence[str] = ()


@dataclasses.dataclass(frozen=True)
class Decoded:
    profile: pathlib.Path | None  # None if the recording is unreadable
    problem: str = ""
    warnings: Sequence[Notice] = ()
    reused: bool = False


def _name(path: str, *identity: object) -> str:
    """Starts like the file's own name, so that a message about a result points to its recording."""
    digest = hashlib.sha256(ascii((path, identity)).encode()).hexdigest()
    return f"{os.path.basename(path)[:40]}-{digest[:32]}"


def _fingerprint(recording: pathlib.Path) -> list[tuple[int, int]]:
    files = sorted(recording.rglob("*")) if recording.is_dir() else [recording]
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, files)]


def _decode_afresh(path: str, profile: pathlib.Path, search: Search) -> Decoded:
    try:
        with Recording(path, **dataclasses.asdict(search), threads=1) as recording:
            return Decoded(profile, warnings=merge([recording], profile))
    except Error as error:
        if error.cause == Cause.IO and str(error).startswith(str(profile)):  # the fault is the state folder's
            raise
        return Decoded(None, f"{path}: {str(error).removeprefix(f'{path}: ')}")


def decode(path: str, state: pathlib.Path, search: Search) -> Decoded:
    if not state.is_dir():
        raise Error(f"{state}: a worker cannot see this folder; give --state one that all machines share")
    try:
        profile = state / f"{_name(path, _fingerprint(pathlib.Path(path)), search, version())}.taken"
    except OSError as error:
        return Decoded(None, f"{path}: cannot read it: {error.strerror}")
    # Written last, so it also marks the recording as finished.
    warnings = profile.with_suffix(".json")
    if warnings.exists() and profile.exists():
        notices = [Notice(*row) for row in json.loads(warnings.read_text())]
        return Decoded(profile, warnings=notices, reused=True)
    decoded = _decode_afresh(path, profile, search)
    if decoded.profile:
        partial = state / f"{uuid.uuid4().hex}.partial"
        partial.write_text(json.dumps(list(map(dataclasses.astuple, decoded.warnings))))
        partial.replace(warnings)
    return decoded


def merge_group(profiles: Sequence[pathlib.Path]) -> pathlib.Path:
    merged = profiles[0].with_name(f"{_name(*(profile.name for profile in profiles))}.merged")
    if not merged.exists():
        merge(profiles, merged)
    return merged
