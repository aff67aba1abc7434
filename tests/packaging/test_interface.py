"""The facts behind scripts/check-abi: a compatible change keeps them all, and a breaking one does not."""
import pathlib
import subprocess
import sys

import pytest

SCRIPT = pathlib.Path(__file__).parents[2] / "packaging/interface.py"
HEADER = """struct taken_handle;
enum taken_flag { TAKEN_A = 1 << 0, TAKEN_B = 1 << 1 };
enum taken_kind { TAKEN_C, TAKEN_D };
struct taken_error { int cause; };
struct taken_options { unsigned long size; int first; int second; };
typedef void taken_fn(void *context);
int taken_do(struct taken_handle *handle, int *status);
"""


def facts(folder, header):
    (folder / "taken").mkdir(exist_ok=True)
    (folder / "taken/taken.h").write_text(header)
    return set(subprocess.check_output([sys.executable, SCRIPT, folder], text=True).splitlines())


@pytest.mark.parametrize("old, new, compatible", [
    ("int second;", "int second; long third;", True),
    ("TAKEN_D", "TAKEN_D, TAKEN_E", True),
    ("int taken_do", "int taken_more(void); int taken_do", True),
    ("*status", "*result", True),
    ("int first;", "int first; int between;", False),
    ("int first; int second;", "int second; int first; long third;", False),
    ("int second;", "float second; long third;", False),
    ("int second;", "", False),
    ("int cause;", "int cause; int more;", False),
    ("TAKEN_D", "TAKEN_E, TAKEN_D", False),
    ("1 << 1", "1 << 2", False),
    ("*context", "*context, int more", False),
    ("int *status", "long *status", False),
    ("taken_do", "taken_run", False),
])
def test_only_a_breaking_change_loses_a_fact(tmp_path, old, new, compatible):
    assert old in HEADER
    assert (facts(tmp_path, HEADER) <= facts(tmp_path, HEADER.replace(old, new))) == compatible
