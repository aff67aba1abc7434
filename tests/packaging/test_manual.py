"""The manual pages and the shell completion that the command generates."""
import re
import subprocess

import pytest


def test_every_option_of_every_command_is_in_a_clean_page(taken, tmp_path):
    taken("help", "--manual", tmp_path)
    commands = re.findall(r"^  ([a-z]+)  ", taken("--help").stdout, re.MULTILINE)
    assert {page.stem for page in tmp_path.iterdir()} == {"taken", *(f"taken-{name}" for name in commands)}
    for name in commands:
        page = subprocess.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", tmp_path / f"taken-{name}.1"],
                              capture_output=True, text=True, check=True)
        assert page.stderr == ""
        for option in re.findall(r"^  (?:-\w, |    )(--[\w-]+)", taken(name, "--help").stdout, re.MULTILINE):
            assert option in page.stdout


def test_a_missing_folder_is_named(taken, tmp_path):
    assert "absent/taken.1: cannot write" in taken("help", "--manual", tmp_path / "absent", status=1).stderr


@pytest.mark.parametrize("words, offers", [
    ("taken rec", "record"),
    ("taken help rec", "record"),
    ("taken record --sn", "--snapshot"),
    ("taken record --source c", "coresight"),
    ("taken report --format = j", "json"),
    ("taken report per", ""),
])
def test_completion(taken, words, offers):
    script = taken("help", "--completion").stdout
    ask = f'COMP_WORDS=({words}); COMP_CWORD={len(words.split()) - 1}; _taken; echo "${{COMPREPLY[*]}}"'
    assert subprocess.check_output(["bash", "-c", script + ask], text=True).strip() == offers
