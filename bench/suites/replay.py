"""`taken script` and `taken inject` against perf, and timelines of long runs, on emulated recordings."""
import hashlib
import pathlib
import subprocess

from bench.harness import Bench, print_table
from bench.measure import Command, measure

SAME_AS_PERF = {
    "pt-ls": ["--itrace=b", "--itrace=cr", "--itrace=i1000il", "--itrace=i1000il -F ip,brstack",
              "--itrace=b --ns -F +flags,+addr,+insn", "--itrace=cr -F comm,pid,tid,time,ip,sym,addr"],
    "etm-small": ["--itrace=b", "--itrace=b -F flags,ip,addr,insn", "--itrace=i1000i"],
}


def digest(command: Command, without_last_line: bool = False) -> bytes:
    total, last = hashlib.sha256(), b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for line in process.stdout or ():
            total.update(last)
            last = line
    total.update(b"" if without_last_line else last)
    return total.digest() if last and not process.returncode else repr(command).encode()


def compare_text(bench: Bench) -> None:
    for name, choices in SAME_AS_PERF.items():
        for choice in choices:
            arguments: Command = ["script", "-i", bench.recording(name), *choice.split()]
            perf_drops_last = name.startswith("etm") and choice.startswith("--itrace=b")
            bench.check(f"{name} {choice} equals perf{', which drops the last line' if perf_drops_last else ''}",
                        digest([bench.taken, *arguments], perf_drops_last) == digest(["perf", *arguments]))


def race(bench: Bench, name: str, command: str, *options: str | pathlib.Path) -> tuple[list[str], float]:
    arguments: Command = [command, "-i", bench.recording(name), *options]
    peer = measure(["perf", *arguments])
    one, every = bench.time_in_turn([bench.taken, *arguments, "-j1"], [bench.taken, *arguments])
    ratio = peer.seconds / every.seconds
    return [f"{command} {options[0]}", name, f"{peer.seconds:.2f}", f"{one.seconds:.2f}", f"{every.seconds:.2f}",
            f"{ratio:.1f}x", f"{every.peak_mb:.0f}"], ratio


def race_perf(bench: Bench) -> None:
    output = bench.work / "injected.data"
    rows, ratios = zip(race(bench, "pt-ls", "script", "--itrace=b"),
                       race(bench, "pt-gzip", "inject", "--itrace=i100000il64", "--strip", "-o", output),
                       race(bench, "etm-small", "script", "--itrace=b"))
    print_table(["Command", "Recording", "perf, s", "taken -j1, s", "taken, s", "Ratio", "MB"], rows)
    bench.at_least("script against perf on pt-ls", ratios[0], 10)
    bench.at_least("inject against perf on pt-gzip", ratios[1], 10)


def time_filters(bench: Bench) -> None:
    """The bare replay follows every branch and counts it; the times are those of emulated pt-gzip's clock."""
    script: Command = [bench.taken, "script", bench.recording("pt-gzip"), "-j1"]
    bare, nothing, moment = bench.time_in_turn([*script, "--itrace=bs1000000000000"],
                                               [*script, "--itrace=b", "-S", "no such function"],
                                               [*script, "--itrace=b", "--time", "4.5,4.501"])
    bench.at_most("A filter that matches nothing against a bare replay", nothing.seconds / bare.seconds, 1)
    bench.at_most("One millisecond of the run against a bare replay", moment.seconds / bare.seconds, 0.2)


def time_timelines(bench: Bench) -> None:
    output, rows = bench.work / "timeline.pftrace", []
    for name in ("pt-python", "pt-cc1", "pt-sqlite-percpu-cyc", "etm-lua"):
        least = "50000i" if name.startswith("etm") else "20us"
        run = bench.time_taken("timeline", bench.recording(name), "--min-duration", least, "-o", output)
        rows.append([name, least, f"{run.seconds:.2f}", f"{run.peak_mb:.0f}", f"{output.stat().st_size / 1e6:.2f}"])
    print_table(["Timeline of", "--min-duration", "Seconds", "Resident MB", "File MB"], rows)


def run(bench: Bench) -> None:
    race_perf(bench)
    time_timelines(bench)
    time_filters(bench)
    compare_text(bench)
