"""Terminals, pipes and spreadsheets."""
import json
import os
import pty
import re
import signal
import subprocess
import time

import pytest

SYMBOL = '=HYPERLINK("x"),\x1b[2J\n\u009b\u00e9'
SHOWN = '=HYPERLINK("x"),\\x1b[2J\\x0a\\xc2\\x9b\u00e9'
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@pytest.fixture(scope="module")
def hostile(record, build_bare, binutils):
    plain = build_bare()
    binary = plain.with_name("@a\x1b]0;title\x07,b")
    binutils("objcopy", "--redefine-sym", "step=placeholder" + "_" * 40, plain, binary)
    name = SYMBOL.encode().ljust(51, b"\0")
    binary.write_bytes(binary.read_bytes().replace(b"placeholder" + b"_" * 40, name))
    return record(binary)


@pytest.mark.parametrize("arguments", [
    ["report", "--by", "thread,function"], ["report", "--by", "thread,address", "--format", "csv"], ["info"],
    ["dump", "--records", "--ranges"],
], ids=" ".join)
def test_names_cannot_steer_a_terminal(taken, hostile, arguments):
    result = taken(*arguments, hostile.data)
    assert "@a\\x1b]0;title\\x07,b" in result.stdout and not CONTROLS.search(result.stdout + result.stderr)


def test_nor_can_they_in_a_warning(taken, hostile):
    hidden = hostile.binary.rename(hostile.binary.with_name("hidden"))
    message = taken("report", hostile.data, status=1).stderr
    hidden.rename(hostile.binary)
    assert "\\x1b]0;title" in message and not CONTROLS.search(message)


def test_names_stay_text_in_a_spreadsheet_and_whole_in_json(taken, report, hostile):
    row = report(hostile.data, "--by", "thread,function", "--order", "calls")[0]
    assert row["function"] == "'" + SHOWN and row["command"].startswith("'@a")
    item = json.loads(taken("report", hostile.data, "--order", "calls", "--format", "json").stdout)[0]
    assert item["function"] == SYMBOL.replace("\u009b", "\ufffd" * 2)
    assert item["binary"] == str(hostile.binary)


def test_standard_input_and_the_default_name(taken, shop):
    expected = taken("report", shop.data).stdout
    assert taken("report", "-", input=shop.data.read_bytes(), text=False).stdout.decode() == expected
    with shop.data.open("rb") as file:
        assert taken("report", "-i", "-", stdin=file).stdout == expected
    assert taken("report", cwd=shop.data.parent).stdout == expected
    assert "standard input" in taken("report", "-", input="", status=1).stderr


@pytest.mark.parametrize("command", ["report", "info", "dump"])
@pytest.mark.parametrize("ignores_sigpipe", [False, True])
def test_a_closed_pipe_ends_the_command_quietly(shop, command, ignores_sigpipe):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([os.environ["TAKEN"], command, shop.data], stdout=writing, stderr=subprocess.PIPE,
                            restore_signals=not ignores_sigpipe, check=False)
    os.close(writing)
    assert (result.returncode, result.stderr) == (0 if ignores_sigpipe else -signal.SIGPIPE, b"")


@pytest.mark.parametrize("command", ["report", "info", "dump"])
def test_a_full_disk_is_an_error(bare, command):
    with open("/dev/full", "wb") as full:
        result = subprocess.run([os.environ["TAKEN"], command, bare.data], stdout=full,
                                stderr=subprocess.PIPE, check=False)
    assert result.returncode == 1 and b"No space left" in result.stderr


def read_terminal(terminal):
    shown = b""
    try:
        while more := os.read(terminal, 4096):
            shown += more
    except OSError:  # how a terminal says that its other end has closed
        pass
    os.close(terminal)
    return shown


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_long_run_shows_progress_only_on_a_terminal(shop, tmp_path, on_terminal):
    """The run is made long by holding its input back. Opening the FIFO waits for the command."""
    ours, theirs = pty.openpty() if on_terminal else os.pipe()
    os.mkfifo(tmp_path / "slow")
    with subprocess.Popen([os.environ["TAKEN"], "report", tmp_path / "slow"], stdout=subprocess.PIPE,
                          stderr=theirs) as process:
        os.close(theirs)
        with open(tmp_path / "slow", "wb") as slow:
            time.sleep(0.6)
            slow.write(shop.data.read_bytes())
        assert b"\x1b" not in process.stdout.read()
    shown = read_terminal(ours)
    assert re.fullmatch(rb"(decoding: +\d+% of \d+ MB\r)+\x1b\[K" if on_terminal else b"", shown)


@pytest.mark.parametrize("options, environment, coloured", [
    ([], {}, True), ([], {"NO_COLOR": "1"}, False), (["--color", "never"], {}, False),
    (["--format", "csv"], {}, False),
])
def test_colour_on_a_terminal(bare, options, environment, coloured):
    ours, theirs = pty.openpty()
    subprocess.run([os.environ["TAKEN"], "report", bare.data, *options], stdout=theirs, check=True,
                   env={**os.environ, "NO_COLOR": "", **environment})
    os.close(theirs)
    shown = read_terminal(ours)
    assert b"step" in shown and (b"\x1b[" in shown) == coloured
