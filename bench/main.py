"""Runs taken and its peers on the same work, and prints the ratios as Markdown.

Each file in bench/suites is a suite. The exit status is 1 if a result is wrong or a target is missed.
"""
import argparse
import importlib
import os
import pathlib
import pkgutil
import platform
import re
import subprocess
import sys

from bench import suites
from bench.harness import ROOT, Bench
from bench.measure import Failure

SUITES = [module.name for module in pkgutil.iter_modules(suites.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; default all")
    parser.add_argument("--recordings", type=pathlib.Path, metavar="DIR",
                        help="a folder of recordings made earlier, which is only read")
    parser.add_argument("--work", type=pathlib.Path, metavar="DIR", default=ROOT / "build-bench",
                        help="where missing recordings and the baselines are made; default build-bench")
    parser.add_argument("--corpus", type=pathlib.Path, metavar="DIR", help="the public captures",
                        default=os.environ.get("TAKEN_CORPUS", ROOT.parent / "shared/corpus"))
    parser.add_argument("--taken", type=pathlib.Path, metavar="FILE", help="use this command and build none")
    parser.add_argument("--repeats", type=int, default=5, metavar="N", help="runs of taken for each median")
    arguments = parser.parse_args()
    for name in set(arguments.suites) - set(SUITES):
        parser.error(f"no suite is named {name}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.recordings and not arguments.recordings.is_dir():
        parser.error(f"{arguments.recordings} is not a folder")
    return arguments


def build_taken() -> pathlib.Path:
    build = ROOT / "build"
    subprocess.run(["cmake", "-S", ROOT, "-B", build], check=True, stdout=subprocess.DEVNULL)
    subprocess.run(["cmake", "--build", build, "-j", str(os.cpu_count())], check=True, stdout=sys.stderr)
    return build / "taken"


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs"


def main() -> int:
    arguments = parse_arguments()
    arguments.work.mkdir(parents=True, exist_ok=True)
    bench = Bench(taken=(arguments.taken or build_taken()).resolve(), work=arguments.work.resolve(),
                  recordings=(arguments.recordings or arguments.work).resolve(),
                  corpus=arguments.corpus.resolve(), repeats=arguments.repeats)
    print(f"Machine: {machine()}. Seconds are wall time of the whole process; taken's are the median of "
          f"at least {bench.repeats} runs.")
    for name in arguments.suites or SUITES:
        suite = importlib.import_module(f"bench.suites.{name}")
        print(f"\n## {name}\n\n{suite.__doc__}\n", flush=True)
        try:
            suite.run(bench)
        except Failure as failure:
            bench.check(f"The {name} suite runs", False, str(failure))
    print(f"\n{len(bench.missed)} missed", *bench.missed, sep="\n- ")
    return 1 if bench.missed else 0


if __name__ == "__main__":
    sys.exit(main())
