import contextlib
import ctypes
import dataclasses
import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from . import _structs
from ._columns import Callbacks, Columns, Rows
from ._flags import BranchFlag, Operation
from ._library import ArrayCallback, Callback, Path, array, call, library, sized, text, texts
from ._profile import Profile, read_profile

_RAW_FORMATS = (None, "pt", "spe")


@dataclasses.dataclass(frozen=True)
class Notice:
    """Something to know beside a result, such as a missing binary or lost trace."""
    code: str
    message: str
    remedy: str
    count: int
    loses_data: bool


def read_notices(warning_at: Callable[[int, int], Any], handle: int) -> list[Notice]:
    notices: list[Notice] = []
    while pointer := warning_at(handle, len(notices)):
        found = pointer.contents
        notices.append(Notice(found.code.decode(), os.fsdecode(found.message), os.fsdecode(found.remedy),
                              found.count, found.loses_data))
    return notices


@dataclasses.dataclass(frozen=True)
class Selection:
    """Which part of a recording to use. What is left out lets everything through."""
    pids: Sequence[int] = ()
    tids: Sequence[int] = ()
    cpus: Sequence[int] = ()
    from_ns: int = 0
    until_ns: int = 0


def _selection(chosen: Selection) -> _structs.Selection:
    lists = [field for ids in (chosen.pids, chosen.tids, chosen.cpus)
             for field in (array(ctypes.c_int32, ids), len(ids))]
    return _structs.Selection(*lists, chosen.from_ns, chosen.until_ns)


class _Enough(Exception):
    """The caller's limit has been reached."""


class Recording:
    """A perf.data, a bare trace, a CoreSight snapshot or a stored profile. Use it from one thread at a time.
    The options are those of the command; `images` maps files to their addresses."""

    def __init__(self, path: Path, *, symfs: Path | None = None, buildid_dir: Path | None = None,
                 vmlinux: Path | None = None, kallsyms: Path | None = None, binaries: Sequence[Path] = (),
                 raw: Literal["pt", "spe"] | None = None, images: Mapping[Path, int] | None = None,
                 buffer: str | None = None, cpu_id: str | None = None, threads: int = 0) -> None:
        if raw not in _RAW_FORMATS:
            raise ValueError(f"raw is 'pt', 'spe' or None, not {raw!r}")
        loaded = [_structs.Image(text(file), address) for file, address in (images or {}).items()]
        options = sized(_structs.InputOptions, symfs=text(symfs), buildid_dir=text(buildid_dir),
                        vmlinux=text(vmlinux), kallsyms=text(kallsyms), buffer=text(buffer),
                        cpu_id=text(cpu_id), images=array(_structs.Image, loaded), image_count=len(loaded),
                        binaries=texts(binaries), binary_count=len(binaries), raw=_RAW_FORMATS.index(raw),
                        threads=threads)
        self._input: int = call("taken_input_open", text(path), ctypes.byref(options))
        self._close = weakref.finalize(self, library().taken_input_close, self._input)

    def close(self) -> None:
        self._close()

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _handle(self) -> int:
        if not self._close.alive:
            raise ValueError("the recording is closed")
        return self._input

    @property
    def warnings(self) -> list[Notice]:
        """They gather as the recording is opened and decoded."""
        return read_notices(library().taken_input_warning, self._handle)

    def profile(self, selection: Selection = Selection(), *, by_thread: bool = False,
                event: str | None = None) -> Profile:
        options = sized(_structs.ProfileOptions, selection=_selection(selection), by_thread=by_thread,
                        event=text(event))
        handle = call("taken_profile_build", self._handle, ctypes.byref(options))
        try:
            return read_profile(handle)
        finally:
            library().taken_profile_free(handle)

    def branches(self, selection: Selection = Selection(), *, flags: BranchFlag = BranchFlag(0),
                 binaries: Sequence[Path] = (), symbols: Sequence[str] = (), comms: Sequence[str] = (),
                 limit: int | None = None) -> Columns:
        """The taken branches in order: those that have any of `flags` and come from the given binaries,
        symbols and thread names, and at most `limit` of them."""
        wanted = _structs.Filter(texts(binaries), len(binaries), texts(symbols), len(symbols), texts(comms),
                                 len(comms), flags)
        options = sized(_structs.ReplayOptions, selection=_selection(selection), filter=wanted)
        branches, batches = Rows(_structs.Branch), Rows(_structs.BranchBatch)

        def add_batch(address: int) -> None:
            batch = _structs.BranchBatch.from_address(address)
            batches.add(address)
            branches.add(batch.branches, batch.count, batch.stride)
            if limit is not None and len(branches) >= limit:
                raise _Enough

        with contextlib.suppress(_Enough), Callbacks() as callbacks:
            call("taken_replay", self._handle, ctypes.byref(options),
                 Callback(callbacks.wrap(add_batch)), None)
        return _first(limit, branches.columns() | _spread(batches.columns()))

    def spe_records(self, selection: Selection = Selection(), *, operations: Operation = Operation(0),
                    binaries: Sequence[Path] = (), functions: Sequence[str] = (), min_latency: int = 0,
                    limit: int | None = None) -> Columns:
        """The SPE records in order of time, filtered as by `taken mem`, and at most `limit` of them."""
        options = sized(_structs.MemOptions, selection=_selection(selection), operations=operations,
                        binaries=texts(binaries), binary_count=len(binaries), functions=texts(functions),
                        function_count=len(functions), min_latency=min_latency)
        records = Rows(_structs.SpeRecord)

        def add_records(address: int, count: int, stride: int) -> None:
            records.add(address, count, stride)
            if limit is not None and len(records) >= limit:
                raise _Enough

        with contextlib.suppress(_Enough), Callbacks() as callbacks:
            call("taken_mem_visit_records", self._handle, ctypes.byref(options),
                 ArrayCallback(callbacks.wrap(add_records)), None)
        return _first(limit, records.columns())


def _first(limit: int | None, columns: Columns) -> Columns:
    return {name: column[:limit] for name, column in columns.items()}


def _spread(batches: Columns) -> Columns:
    """What each batch says, for each of its branches."""
    counts = batches["count"].astype(np.int64)
    columns = {name: np.repeat(batches[name], counts) for name in ("pid", "tid", "cpu")}
    columns["after_gap"] = np.zeros(counts.sum(), bool)
    columns["after_gap"][(np.cumsum(counts) - counts)[batches["after_gap"] & (counts > 0)]] = True
    return columns
