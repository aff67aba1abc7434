"""What a CPU really executed, as NumPy columns.

    with taken.Recording("perf.data") as recording:
        instructions = recording.profile().instructions
"""
from ._columns import Columns
from ._flags import BranchFlag, Operation, SpeField
from ._library import Cause, Error, version
from ._profile import Binary, EdgeKind, Profile, Totals
from ._recording import Notice, Recording, Selection
from ._stored import merge

__all__ = ["Binary", "BranchFlag", "Cause", "Columns", "EdgeKind", "Error", "Notice", "Operation", "Profile",
           "Recording", "Selection", "SpeField", "Totals", "merge", "version"]
