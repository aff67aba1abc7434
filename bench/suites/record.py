"""`taken record --emulate`, writing the whole perf.data, against the same QEMU without a plugin."""
import shlex

from bench.harness import Bench, print_table
from bench.measure import measure
from bench.workloads import WORKLOADS, prepare

NAMES = ("pt-sqlite", "pt-python", "pt-gzip", "pt-cc1", "etm-sqlite", "etm-lua", "etm-gzip")


def run(bench: Bench) -> None:
    rows, ratios = [], []
    output = bench.work / "recorded.data"
    for name in NAMES:
        environment, command = prepare(WORKLOADS[name], bench.work)
        record = [*environment, str(bench.taken), "record", "--emulate", "-o", str(output)]
        qemu = shlex.split(measure([*record, "--dry-run", *command], keep_output=True).output)
        without_plugin = qemu[:qemu.index("-plugin")] + qemu[qemu.index("-plugin") + 2:]
        plain, recorded = bench.time_in_turn([*environment, *without_plugin], [*record, *command])
        ratios.append(recorded.seconds / plain.seconds)
        rows.append([name, f"{plain.seconds:.2f}", f"{recorded.seconds:.2f}", f"{ratios[-1]:.2f}x",
                     f"{recorded.cpu_seconds / plain.cpu_seconds:.2f}x",
                     f"{output.stat().st_size / 1e6:.0f}"])
        output.unlink()
    print_table(["Program", "QEMU s", "Recording s", "Cost", "In CPU time", "MB"], rows)
    bench.at_most("Highest cost of recording", max(ratios), 4)
