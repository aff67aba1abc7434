"""Loads libtaken, and converts between Python's values and its own."""
import ctypes
import enum
import functools
import os
import pathlib
from collections.abc import Sequence
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_void_p
from typing import Any, TypeVar

from . import _structs

SONAME = "libtaken.so.0"

Path = str | os.PathLike[str]
Options = TypeVar("Options", bound=ctypes.Structure)
Callback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p)
ArrayCallback = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t, c_size_t)

# The result, then the parameters.
_FUNCTIONS: dict[str, list[Any]] = {
    "taken_version": [c_char_p],
    "taken_input_open": [c_void_p, c_char_p, c_void_p, c_void_p],
    "taken_input_close": [None, c_void_p],
    "taken_input_warning": [POINTER(_structs.Warning), c_void_p, c_size_t],
    "taken_profile_build": [c_void_p, c_void_p, c_void_p, c_void_p],
    "taken_profile_free": [None, c_void_p],
    "taken_profile_totals": [None, c_void_p, c_void_p],
    "taken_profile_visit": [c_bool, c_void_p, c_void_p, c_void_p],
    "taken_merger_new": [c_void_p, c_void_p],
    "taken_merger_free": [None, c_void_p],
    "taken_merger_add": [c_bool, c_void_p, c_void_p, c_void_p, c_void_p],
    "taken_merger_write": [c_bool, c_void_p, c_char_p, c_void_p],
    "taken_merger_warning": [POINTER(_structs.Warning), c_void_p, c_size_t],
    "taken_mem_visit_records": [c_bool, c_void_p, c_void_p, ArrayCallback, c_void_p, c_void_p],
    "taken_replay": [c_bool, c_void_p, c_void_p, Callback, c_void_p, c_void_p],
}


class Cause(enum.IntEnum):
    OK = 0
    IO = enum.auto()
    NO_MEMORY = enum.auto()
    BAD_FORMAT = enum.auto()
    TRUNCATED = enum.auto()
    UNSUPPORTED = enum.auto()
    LIMIT = enum.auto()
    BAD_OPTION = enum.auto()
    NOT_FOUND = enum.auto()
    EMPTY = enum.auto()
    STOPPED = enum.auto()


class Error(Exception):
    """The library could not do what was asked. `cause` is a Cause."""

    def __init__(self, message: str, cause: int = Cause.IO) -> None:
        super().__init__(message)
        self.cause = cause


def _installed_beside() -> str | None:
    """`cmake --install` puts this package in PREFIX/lib/python3/dist-packages."""
    package = pathlib.Path(__file__).resolve().parent
    if package.parent.name != "dist-packages":
        return None
    places = (package.parents[3] / folder / SONAME
              for folder in ("lib", "lib64", f"lib/{os.uname().machine}-linux-gnu"))
    return next((str(place) for place in places if place.exists()), None)


@functools.cache
def library() -> ctypes.CDLL:
    name = os.environ.get("TAKEN_LIBRARY") or _installed_beside() or SONAME
    try:
        loaded = ctypes.CDLL(name)
    except OSError as error:
        raise Error(f"{error}; install taken, or set TAKEN_LIBRARY to the path of {SONAME}") from None
    for function, (result, *parameters) in _FUNCTIONS.items():
        getattr(loaded, function).restype = result
        getattr(loaded, function).argtypes = parameters
    return loaded


def call(function: str, *arguments: object) -> Any:
    """Calls a function whose last parameter is a taken_error, and raises that if it fails."""
    error = _structs.Error()
    result = getattr(library(), function)(*arguments, ctypes.byref(error))
    if not result:
        raise Error(error.message.decode(errors="replace"), error.cause)
    return result


def sized(struct: type[Options], **fields: object) -> Options:
    return struct(size=ctypes.sizeof(struct), **fields)


def text(value: Path | None) -> bytes | None:
    encoded = None if value is None else os.fsencode(value)
    if encoded and b"\0" in encoded:
        raise ValueError(f"{value!r} holds a NUL")
    return encoded


def array(item: Any, values: Sequence[object]) -> Any:
    return (item * len(values))(*values)


def texts(values: Sequence[Path]) -> Any:
    if isinstance(values, str):
        raise TypeError(f"expected a list, such as [{values!r}]")
    return array(c_char_p, [text(value) for value in values])


def version() -> str:
    """Of the library in use."""
    return str(library().taken_version().decode())
