"""Fixtures for the tests that drive the built command."""
import os
import pathlib
import subprocess

import pytest


@pytest.fixture(scope="session")
def taken():
    """Runs the command and checks its exit status."""
    def run(*arguments, status=0, text=True, **options):
        command = [os.environ["TAKEN"], *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=text, timeout=600, **options)
        assert result.returncode == status, result.stderr
        return result
    return run


@pytest.fixture(scope="session")
def corpus():
    folder = os.environ.get("TAKEN_CORPUS", "")
    if not os.path.isdir(folder):
        pytest.skip("the corpus of public captures is absent")
    return pathlib.Path(folder)
