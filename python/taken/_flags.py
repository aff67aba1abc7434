"""The bits of the columns that hold flags."""
import enum


class BranchFlag(enum.IntFlag):
    ANY = 1
    CALL = enum.auto()
    RETURN = enum.auto()
    CONDITIONAL = enum.auto()
    SYSCALL = enum.auto()
    ASYNC = enum.auto()
    INTERRUPT = enum.auto()
    ABORT = enum.auto()
    TRACE_BEGIN = enum.auto()
    TRACE_END = enum.auto()
    IN_TRANSACTION = enum.auto()
    VM_ENTRY = enum.auto()


class Operation(enum.IntFlag):
    LOAD = 1
    STORE = enum.auto()
    BRANCH = enum.auto()
    OTHER = enum.auto()


class SpeField(enum.IntFlag):
    """Which fields an SPE record has."""
    PC = 1
    TARGET = enum.auto()
    VIRTUAL_ADDRESS = enum.auto()
    PHYSICAL_ADDRESS = enum.auto()
    PREVIOUS_TARGET = enum.auto()
    TOTAL_LATENCY = enum.auto()
    ISSUE_LATENCY = enum.auto()
    TRANSLATION_LATENCY = enum.auto()
    OPERATION = 1 << 10
    EVENTS = enum.auto()
    DATA_SOURCE = enum.auto()
    TIMESTAMP = enum.auto()
