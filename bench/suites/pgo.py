"""Lua 5.4 built by clang with our profile and with its peers', and the time to make each profile.

The recordings are emulated. Lua runs natively, in shuffled rounds, and is timed by its CPU time. Instructions
and taken branches are exact, and leave out the libraries. Builds and recordings are kept for the next run."""
import hashlib
import json
import os
import pathlib
import random
import re
import shutil
import statistics
import tarfile

from bench.harness import ROOT, Bench, print_table
from bench.measure import Command, Failure, measure

ROUNDS = 100
WORKLOAD = ROOT / "bench/inputs/work.lua"
# Lua would otherwise seed its hashes and its sort from the clock, and so do other work in each run.
CLANG = ["clang-19", "-O2", "-g", "-fdebug-info-for-profiling", "-w", "-DLUA_USE_POSIX",
         "-Dluai_makeseed(L)=0", "-Dl_randomizePivot()=0"]
PROFI = "-fsample-profile-use-profi"
PLAIN, COPY = "-O2", "An identical copy"
PERF, OURS, INSTRUMENTED = "perf inject and llvm-profgen", "taken profile", "Instrumented"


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


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


def instructions_in(taken: pathlib.Path, path: pathlib.Path) -> int:
    info = measure([taken, "info", path, "--format", "json"], keep_output=True).output
    return int(json.loads(info)["instructions"])


class Lua:
    """Each file is named by a hash of what it is made from, and made only if it is missing."""

    def __init__(self, bench: Bench):
        self.taken, self.folder = bench.taken, bench.work / "pgo"
        self.sources = fetch_lua(self.folder)

    def build(self, *flags: str, profile: pathlib.Path | None = None) -> pathlib.Path:
        command = [*CLANG, *flags]
        made_from = digest(*map(str.encode, command), profile.read_bytes() if profile else b"")
        binary = self.folder / f"lua-{made_from}"
        if not binary.exists():
            measure([*command, "-o", binary, *self.sources, "-lm"])
        return binary

    def build_sampled(self, profile: pathlib.Path, *flags: str) -> pathlib.Path:
        return self.build(f"-fprofile-sample-use={profile}", *flags, profile=profile)

    def build_instrumented(self) -> pathlib.Path:
        counting = self.build("-fprofile-generate")
        raw, merged = self.of_run(counting, "profraw"), self.of_run(counting, "profdata")
        if not merged.exists():
            measure(["env", f"LLVM_PROFILE_FILE={raw}", counting, WORKLOAD])
            measure(["llvm-profdata-19", "merge", raw, "-o", merged])
        return self.build(f"-fprofile-use={merged}", profile=merged)

    def of_run(self, binary: pathlib.Path, extension: str) -> pathlib.Path:
        return binary.with_suffix(f".{digest(WORKLOAD.read_bytes())}.{extension}")

    def record(self, binary: pathlib.Path, *options: str) -> pathlib.Path:
        data = self.of_run(binary, "data")
        if not data.exists():
            measure([self.taken, "record", "--emulate", *options, "-o", data, "--", binary, WORKLOAD])
        return data

    def profile(self, binary: pathlib.Path, name: str, *options: str) -> pathlib.Path:
        path = self.folder / name
        measure([self.taken, "profile", self.record(binary), "--binary", binary, "-o", path, *options])
        return path

    def work_done(self, binary: pathlib.Path) -> list[int]:
        """The instructions and the taken branches in the binary itself."""
        stored = self.profile(binary, "work.taken", "--to", "taken")
        text = measure([self.taken, "profile", stored, "--to", "autofdo", "-o", "-"], keep_output=True).output
        branches = re.findall(r"^(?!0->)\w+->\w+:(\d+)$", text, re.MULTILINE)
        return [instructions_in(self.taken, stored), sum(map(int, branches))]


def cpu_seconds(binary: pathlib.Path) -> float:
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    child = os.posix_spawn(binary, ["lua", str(WORKLOAD)], {"LC_ALL": "C"}, file_actions=quiet)
    _, status, usage = os.wait4(child, 0)
    if status:
        raise Failure(f"{binary} failed")
    return float(usage.ru_utime + usage.ru_stime)


def compare_builds(lua: Lua, builds: dict[str, pathlib.Path]) -> dict[str, float]:
    """Prints and returns each build's median gain, in percent of -O2's time in the same round."""
    work = {name: lua.work_done(builds[PLAIN if name == COPY else name]) for name in builds}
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
        rows.append([name, *(f"{count / 1e6:,.1f} M" for count in work[name]), f"{1e3 * seconds:.1f}",
                     f"{gains[name]:.1f}%", f"{low:.1f} to {high:.1f}"])
    print_table(["Build", "Instructions", "Taken branches", "CPU ms", f"Gain over {ROUNDS} rounds",
                 "95% interval"], rows)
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
    millions = instructions_in(bench.taken, data) / 1e6
    print_table(["Instructions", "taken profile -j2 s", f"{PERF} s"],
                [[f"{millions:,.0f} M", f"{ours.seconds:.3f}", f"{theirs:.2f}"]])
    bench.at_least("Recording to LLVM profile, against the perf route", theirs / ours.seconds, 20)
    print()


def check_bolt(bench: Bench, lua: Lua) -> None:
    # BOLT 19 aborts on the interpreter loop of a position-independent Lua, whatever the profile.
    binary, bolted = lua.build("-fno-pie", "-no-pie", "-Wl,--emit-relocs"), lua.folder / "bolted"
    lua.record(binary, "--interrupts", "100003")
    log = measure(["llvm-bolt-19", binary, "--pa", "-p", lua.profile(binary, "lua.preagg", "--to", "bolt"),
                   "-o", bolted, "--reorder-blocks=ext-tsp"], keep_output=True).output
    outputs = {measure([program, WORKLOAD], keep_output=True).output for program in (binary, bolted)}
    bench.check("BOLT finds no stale function in a recording with interrupts, and its Lua runs",
                "modified layout" in log and "stale" not in log and len(outputs) == 1)


def run(bench: Bench) -> None:
    lua = Lua(bench)
    plain, folder = lua.build(), lua.folder
    time_both_routes(bench, plain, lua.record(plain))
    gains = compare_builds(lua, {
        PLAIN: plain,
        COPY: pathlib.Path(shutil.copy(plain, folder / "copy")),
        PERF: lua.build_sampled(folder / "perf.prof"),
        OURS: lua.build_sampled(folder / "ours.prof"),
        f"{OURS}, {PROFI}": lua.build_sampled(folder / "ours.prof", PROFI),
        INSTRUMENTED: lua.build_instrumented(),
    })
    bench.at_most("Shortfall against the perf route's gain", gains[PERF] - gains[OURS], 3, " points")
    check_bolt(bench, lua)
