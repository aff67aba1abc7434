"""Lua 5.4 built by clang with our profile and with its peers', and the time to make each profile.

The recording is emulated. Lua runs natively, in shuffled rounds, and is timed by its CPU time."""
import os
import pathlib
import random
import re
import shutil
import statistics
import tarfile

from bench.harness import ROOT, Bench, print_table
from bench.measure import Command, Failure, measure

ROUNDS = 150
WORKLOAD = ROOT / "bench/inputs/work.lua"
CLANG = ["clang-19", "-O2", "-g", "-fdebug-info-for-profiling", "-w", "-DLUA_USE_POSIX"]
PLAIN, PERF, OURS, INSTRUMENTED = "-O2", "perf inject and llvm-profgen", "taken profile", "Instrumented"


def fetch_lua(folder: pathlib.Path) -> list[pathlib.Path]:
    """Debian's source, through package lists of our own, so that the system's need no deb-src line."""
    if not list(folder.glob("lua-*/src")):
        (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
        query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]
        mirrors = measure([*query, "Release: bookworm"], keep_output=True).output.splitlines()
        if not mirrors:
            raise Failure("apt has no Debian 12 mirror from which to fetch Lua's source")
        (folder / "sources.list").write_text(f"deb-src {mirrors[0]} main\n")
        apt = ["apt-get", "-qq", f"-oDir::Etc::sourcelist={folder}/sources.list", "-oDir::Etc::sourceparts=-",
               f"-oDir::State::lists={folder}/lists", f"-oDir::Cache={folder}"]
        measure([*apt, "update"])
        measure([*apt, "source", "--download-only", "lua5.4"], cwd=folder)
        with tarfile.open(next(folder.glob("lua5.4_*.orig.tar.gz"))) as archive:
            archive.extractall(folder)
    return sorted(path for path in folder.glob("lua-*/src/*.c") if path.name != "luac.c")


class Lua:
    def __init__(self, folder: pathlib.Path):
        self.folder, self.sources = folder, fetch_lua(folder)

    def build(self, name: str, *flags: str) -> pathlib.Path:
        measure([*CLANG, *flags, "-o", self.folder / name, *self.sources, "-lm"])
        return self.folder / name

    def build_instrumented(self) -> pathlib.Path:
        raw, merged = self.folder / "lua.profraw", self.folder / "lua.profdata"
        measure(["env", f"LLVM_PROFILE_FILE={raw}", self.build("counting", "-fprofile-generate"), WORKLOAD])
        measure(["llvm-profdata-19", "merge", raw, "-o", merged])
        return self.build("instrumented", f"-fprofile-use={merged}")


def cpu_seconds(binary: pathlib.Path) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawn(binary, ["lua", str(WORKLOAD)], {"LC_ALL": "C"}, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise Failure(f"{binary} failed")
    return float(usage.ru_utime + usage.ru_stime)


def compare_builds(builds: dict[str, pathlib.Path]) -> dict[str, float]:
    """Prints and returns each build's median gain, in percent of -O2's time in the same round."""
    shuffler = random.Random(1)
    rounds = [{name: cpu_seconds(builds[name]) for name in shuffler.sample(list(builds), len(builds))}
              for _ in range(ROUNDS)]
    gains, rows = {}, []
    for name in builds:
        each = [100 * (1 - times[name] / times[PLAIN]) for times in rounds]
        resampled = [statistics.median(shuffler.choices(each, k=ROUNDS)) for _ in range(1000)]
        low, *_, high = statistics.quantiles(resampled, n=40)
        gains[name] = statistics.median(each)
        seconds = statistics.median(times[name] for times in rounds)
        rows.append([name, f"{1e3 * seconds:.1f}", f"{gains[name]:.1f}%", f"{low:.1f} to {high:.1f}"])
    print_table(["Build", "CPU ms", f"Gain over {ROUNDS} rounds", "95% interval"], rows)
    return gains


def time_both_routes(bench: Bench, plain: pathlib.Path, data: pathlib.Path) -> None:
    """Leaves ours.prof and perf.prof beside the recording."""
    folder = data.parent
    ours = bench.time_taken("profile", data, "-j2", "--binary", plain, "-o", folder / "ours.prof")
    steps: list[Command] = [
        ["perf", "inject", "-i", data, "-o", folder / "injected.data", "--itrace=i100000il64", "--strip"],
        ["llvm-profgen-19", "--binary", plain, "--perfdata", folder / "injected.data", "--format=text",
         "-o", folder / "perf.prof"],
    ]
    theirs = sum(measure(step).seconds for step in steps)
    info = measure([bench.taken, "info", data, "--format", "json"], keep_output=True).output
    instructions = int(re.findall(r'"instructions": *(\d+)', info)[0])
    print_table(["Instructions", "taken profile -j2 s", f"{PERF} s"],
                [[f"{instructions / 1e6:,.0f} M", f"{ours.seconds:.3f}", f"{theirs:.2f}"]])
    bench.at_least("Recording to LLVM profile, against the perf route", theirs / ours.seconds, 20)
    print()


def check_bolt(bench: Bench, plain: pathlib.Path, data: pathlib.Path) -> None:
    profile = data.with_suffix(".preagg")
    measure([bench.taken, "profile", data, "--binary", plain, "--to", "bolt", "-o", profile])
    # BOLT 19 aborts on the interpreter loop of a position-independent Lua, whatever the profile.
    log = measure(["llvm-bolt-19", plain, "--pa", "-p", profile, "-o", plain.with_name("bolted"),
                   "--reorder-blocks=ext-tsp", "--skip-funcs=luaV_execute"], keep_output=True).output
    bench.check("BOLT takes the profile and finds no stale function",
                "modified layout" in log and "stale" not in log)


def run(bench: Bench) -> None:
    folder = bench.work / "pgo"
    lua = Lua(folder)
    plain, data = lua.build("lua"), folder / "lua.data"
    measure([bench.taken, "record", "--emulate", "-o", data, "--", plain, WORKLOAD])
    time_both_routes(bench, plain, data)
    measure([bench.taken, "profile", data, "--binary", plain, "--mark-cold", "-o", folder / "cold.prof"])

    gains = compare_builds({
        PLAIN: plain,
        "An identical copy": pathlib.Path(shutil.copy(plain, folder / "copy")),
        PERF: lua.build("perf", f"-fprofile-sample-use={folder}/perf.prof"),
        OURS: lua.build("ours", f"-fprofile-sample-use={folder}/ours.prof"),
        f"{OURS} --mark-cold": lua.build("cold", f"-fprofile-sample-use={folder}/cold.prof"),
        INSTRUMENTED: lua.build_instrumented(),
    })
    bench.at_most("Shortfall against the perf route's gain", gains[PERF] - gains[OURS], 3, " points")
    check_bolt(bench, plain, data)
