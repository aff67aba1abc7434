"""`taken record` on trace hardware, against a stand-in perf, sysfs and procfs."""
import os
import shlex
import signal
import subprocess

import pytest

PERF = r"""#!/bin/sh
printf '%s\n' "$@" >arguments
case $PERF_DOES in
refuse) mv "$3" "$3.old"; : >"$3"
    echo 'Access to performance monitoring operations is limited.' >&2; exit 255;;
wait) trap 'echo snapshot >"$3"; exit 0' USR2; echo ready; while :; do sleep 0.01; done;;
esac
echo trace >"$3"
while [ $# != 0 ] && [ "$1" != -- ]; do shift; done
[ $# = 0 ] || { shift; exec "$@"; }
"""
PT = {"intel_pt/type": 8, "intel_pt/caps/psb_cyc": 1, "intel_pt/nr_addr_filters": 2}
ETM = {"cs_etm/type": 9}
SPE = {"arm_spe_0/type": 10}


@pytest.fixture
def machine(tmp_path):
    """Makes a machine with the given PMU files, and returns the options that run taken on it."""
    def make(devices, paranoid=2, perf_does="record"):
        files = {f"sys/bus/event_source/devices/{name}": value for name, value in devices.items()}
        files.update({"proc/sys/kernel/perf_event_paranoid": paranoid, "bin/perf": PERF})
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
        (tmp_path / "bin/perf").chmod(0o755)
        return dict(cwd=tmp_path, env=dict(os.environ, PATH=f"{tmp_path}/bin:/usr/bin:/bin",
                                           SYSFS_PATH=f"{tmp_path}/sys", PROC_PATH=f"{tmp_path}/proc",
                                           PERF_DOES=perf_does))
    return make


@pytest.mark.parametrize("devices, given, passed", [
    (PT, "true", "-e intel_pt//u -m,8M -- true"),
    (PT, "--cycles --no-return-compression true", "-e intel_pt/cyc,noretcomp/u -m,8M -- true"),
    (PT, "--pid 77 --snapshot", "-e intel_pt//u -m,8M --snapshot=e --pid=77"),
    (PT, "--filter 'filter main @ ./a' true", "-e intel_pt//u --filter 'filter main @ ./a' -m,8M -- true"),
    (PT, "--kernel true -k", "-e intel_pt// -m,8M --kcore -- true -k"),
    ({**ETM, **SPE}, "--cycles true", "-e cs_etm/cycacc/u -m,8M -- true"),
    ({**ETM, **SPE}, "--source spe true", "-e arm_spe/ts_enable=1,jitter=1/u -m,8M -- true"),
])
def test_perf_gets_the_settings_and_the_user_sees_them(taken, machine, tmp_path, devices, given, passed):
    result = taken("record", "--buffer-size", "8", *shlex.split(given), **machine(devices))
    expected = ["record", "-o", "perf.data", *shlex.split(passed)]
    assert (tmp_path / "arguments").read_text().splitlines() == expected
    assert shlex.split(result.stderr) == ["taken:", "running", f"{tmp_path}/bin/perf", *expected]


def test_the_shown_command_reads_back_in_a_shell(taken, machine, tmp_path):
    words = ["true", "it's", "$(false)", "\x1b[2J", "é\\", ""]
    shown = taken("record", "--dry-run", *words, **machine(PT)).stdout
    assert "\x1b" not in shown and not (tmp_path / "arguments").exists()
    subprocess.run(["bash", "-c", shown], cwd=tmp_path, check=True)
    assert (tmp_path / "arguments").read_text().split("\n")[-len(words) - 1:-1] == words


def test_the_programs_failure_is_not_perfs(taken, machine):
    assert "recorded nothing" not in taken("record", "sh", "-c", "exit 255", status=255, **machine(PT)).stderr


@pytest.mark.parametrize("paranoid, options, advice", [
    (3, [], "sysctl kernel.perf_event_paranoid=2"), (2, ["--kernel"], "sysctl kernel.perf_event_paranoid=1"),
    (2, [], "ulimit -l")])
def test_a_refusal_is_explained(taken, machine, tmp_path, paranoid, options, advice):
    (tmp_path / "perf.data").write_text("from an earlier run")
    stderr = taken("record", *options, "true", status=1, **machine(PT, paranoid, "refuse")).stderr
    assert "operations is limited" in stderr and advice in stderr
    assert (tmp_path / "perf.data").read_text() == "from an earlier run"


@pytest.mark.parametrize("devices, options, message", [
    ({"intel_pt/type": 8}, "--cycles", "--cycles is not something this CPU"),
    (SPE, "--filter main", "--filter is not something this CPU"),
    (PT, "--source spe", "this machine has no SPE"),
    ({}, "--source spe", "this machine has no SPE"),
    (PT, "--cpus 2", "--cpus needs --emulate"),
    (PT, "--buffer-size 3", "power of two"),
])
def test_impossible_options_are_refused(taken, machine, devices, options, message):
    status = 1 if "machine has no" in message else 2
    assert message in taken("record", *options.split(), "true", status=status, **machine(devices)).stderr


def test_a_snapshot_request_reaches_perf(machine, tmp_path):
    command = [os.environ["TAKEN"], "record", "--snapshot", "--pid", "77"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, **machine(PT, perf_does="wait")) as recorder:
        recorder.stdout.readline()
        recorder.send_signal(signal.SIGUSR2)
        assert recorder.wait() == 0
    assert (tmp_path / "perf.data").read_text() == "snapshot\n"


@pytest.mark.parametrize("devices, options", [({}, []), (PT, ["--emulate"])])
def test_the_emulator_is_used_without_hardware_or_on_request(taken, machine, tmp_path, devices, options):
    assert "emulated" in taken("record", *options, "true", **machine(devices)).stderr
    assert b"taken-emulated" in (tmp_path / "perf.data").read_bytes()
