"""`taken report` on one and two threads against a baseline decoder, for any trace format."""
import dataclasses
from collections.abc import Sequence

from bench.harness import Bench, print_table, true_counts
from bench.measure import Command, Measurement, median


@dataclasses.dataclass(frozen=True)
class ReportRun:
    name: str
    instructions: int
    one_thread: Measurement
    two_threads: Measurement
    peer: Measurement | None
    exact: bool

    @property
    def speedup(self) -> float:
        assert self.peer
        return self.peer.seconds / self.one_thread.seconds

    @property
    def scaling(self) -> float:
        return self.one_thread.seconds / self.two_threads.seconds

    @property
    def peak_mb(self) -> float:
        return max(self.one_thread.peak_mb, self.two_threads.peak_mb)


def run_report(bench: Bench, name: str, baseline: str | None = None, baseline_runs: int = 1) -> ReportRun:
    """A shared machine's speed drifts, so taken runs before and after each run of the baseline."""
    recording = bench.recording(name)
    exact = all(bench.is_exact(recording, threads) for threads in ("-j1", "-j2", "-j7"))
    commands: list[Command] = [[bench.taken, "report", threads, recording] for threads in ("-j1", "-j2")]
    rounds = bench.rounds(*commands)
    peers: list[Measurement] = []
    while baseline and len(peers) < baseline_runs:
        peers.append(bench.time_baseline(baseline, recording))
        rounds += bench.rounds(*commands)
    one, two = map(median, zip(*rounds))
    return ReportRun(name, sum(true_counts(recording).values()), one, two, median(peers) if peers else None,
                     exact)


def print_reports(bench: Bench, runs: Sequence[ReportRun], baseline: str) -> None:
    """Prints the table, and checks what holds for every recording."""
    print_table(
        ["Recording", "Instructions", "-j1 s", f"{baseline} s", "Ratio", "-j2 s", "-j2 gain", "Peak MB",
         "Exact"],
        [[run.name, f"{run.instructions / 1e6:,.0f} M", f"{run.one_thread.seconds:.3f}",
          f"{run.peer.seconds:.2f}" if run.peer else "", f"{run.speedup:.1f}x" if run.peer else "",
          f"{run.two_threads.seconds:.3f}", f"{run.scaling:.2f}x", f"{run.peak_mb:.0f}",
          "yes" if run.exact else "NO"] for run in runs])
    bench.check("Every address has its true count at -j1, -j2 and -j7", all(run.exact for run in runs))
    bench.at_most("Peak resident memory", max(run.peak_mb for run in runs), 300, " MB")
