"""`taken report` on emulated Intel PT recordings, against libipt's block decoder."""
from statistics import geometric_mean

from bench.harness import Bench
from bench.measure import Command
from bench.reports import print_reports, run_report

BASELINE = "ipt-blocks"


def run(bench: Bench) -> None:
    compared = [run_report(bench, name, BASELINE, baseline_runs=3)
                for name in ("pt-sqlite", "pt-python", "pt-gzip", "pt-cc1")]
    others = [run_report(bench, name) for name in ("pt-sqlite-percpu-cyc", "pt-sqlite-long", "pt-ls")]
    print_reports(bench, compared + others, BASELINE)

    sqlite, tenfold = compared[0], others[1]
    report: Command = [bench.taken, "report", "-j1"]
    plain, cycles = bench.time_in_turn([*report, bench.recording("pt-sqlite")],
                                       [*report, bench.recording("pt-sqlite-percpu-cyc")])
    bench.at_least("Geometric mean against libipt", geometric_mean(run.speedup for run in compared), 30)
    bench.at_least("Lowest ratio against libipt", min(run.speedup for run in compared), 12)
    bench.at_least("Two threads' gain, geometric mean", geometric_mean(run.scaling for run in compared), 1.6)
    bench.at_most("Time of per-CPU buffers with CYC against pt-sqlite", cycles.seconds / plain.seconds, 2)
    bench.at_most("Peak memory at ten times the length", tenfold.peak_mb, 300, " MB")
    print(f"- That is {tenfold.peak_mb / sqlite.peak_mb:.2f}x the peak of pt-sqlite")
