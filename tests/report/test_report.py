"""Each table of `taken report`, against QEMU's counts summed with the help of binutils and perf."""
import collections
import json
import re
import subprocess

import pytest


def by_address(rows):
    counts = {(row["binary"], int(row["address"], 16)): int(row["count"]) for row in rows}
    assert len(counts) == len(rows)
    return counts


def own_counts(recorded):
    return {address: count for (path, address), count in recorded.counts.items()
            if path == str(recorded.binary)}


def column(rows, key, value="instructions"):
    return {row[key]: int(row[value]) for row in rows}


@pytest.fixture(scope="module")
def frames(shop, binutils):
    """By address: (function, line) from the innermost frame outwards, for the code of shop.c."""
    found = {}
    for block in binutils("addr2line", "-aife", shop.binary, *map(hex, own_counts(shop))).split("0x0")[1:]:
        stack = re.findall(r"^(\w+)\n.*shop\.c:(\d+)", block, re.MULTILINE)
        if stack:
            found[int(block.split()[0], 16)] = stack
    return found


@pytest.mark.parametrize("recording", ["shop", "shop_on_cpus"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_by_address_is_what_ran(report, request, recording, jobs):
    recorded = request.getfixturevalue(recording)
    rows = report(recorded.data, "--by", "address", "-j", jobs, "--strict")
    assert list(rows[0])[:3] == ["binary", "address", "count"]
    assert by_address(rows) == recorded.counts


def test_by_binary(report, shop):
    expected = collections.Counter()
    for (path, _), count in shop.counts.items():
        expected[path] += count
    assert column(report(shop.data, "--by", "binary"), "binary") == expected


def test_by_function_with_calls_and_tail_calls(report, shop, binutils):
    rows = report(shop.data, "--dsos", shop.binary.name)
    symbols = re.findall(r"^(\w+) (\w+) T (main|trade|resell|sell)$",
                         binutils("nm", "-S", shop.binary), re.MULTILINE)
    counts = own_counts(shop)
    expected = {name: sum(counts.get(int(start, 16) + offset, 0) for offset in range(int(size, 16)))
                for start, size, name in symbols}
    assert len(expected) == 4 and expected.items() <= column(rows, "function").items()
    assert re.search(r"jmp +\w+ <sell>", binutils("objdump", "--disassemble=resell", shop.binary))
    calls = {row["function"]: row["calls"] for row in rows}
    assert [calls[name] for name in ("main", "trade", "resell", "sell", "fork@plt")] == \
        ["1", "3", "1230", "2460", "1"]


@pytest.mark.parametrize("recording", ["shop", "shop_on_cpus"])
def test_by_thread_and_process(report, request, recording):
    recorded = request.getfixturevalue(recording)
    main, thread, child = report(recorded.data, "--by", "thread,function", "-S", "sell")
    assert [row["calls"] for row in (main, thread, child)] == ["2000", "400", "60"]
    assert main["pid"] == main["tid"] == thread["pid"] != thread["tid"] and child["pid"] != main["pid"]
    assert {row["command"] for row in (main, thread, child)} == {recorded.binary.name}

    processes = report(recorded.data, "--by", "process,function", "-S", "sell")
    assert column(processes, "pid", "calls") == {main["pid"]: 2400, child["pid"]: 60}
    for key in ("process", "thread"):
        assert sum(int(row["instructions"]) for row in report(recorded.data, "--by", key)) == \
            sum(recorded.counts.values())
    assert report(recorded.data, "-S", "sell", "--pid", main["pid"])[0]["calls"] == "2400"
    others = f"{thread['tid']},{child['tid']}"
    assert report(recorded.data, "-S", "sell", "--tid", others)[0]["calls"] == "460"


def test_cpus_and_times_partition_the_counts(taken, report, shop_on_cpus):
    def counts(*selection):
        return collections.Counter(by_address(report(shop_on_cpus.data, "--by", "address", *selection)))

    assert counts("--cpu", 0) + counts("--cpu", 1) == shop_on_cpus.counts
    records = taken("dump", "--records", shop_on_cpus.data).stdout
    times = sorted(map(int, re.findall(r"RECORD_FORK .* time=(\d+)", records)))
    last, first = (f"{time // 10**9}.{time % 10**9:09}" for time in (times[-1], times[-1] + 1))
    assert counts("--time", f",{last}") + counts("--time", f"{first},") == shop_on_cpus.counts


def test_by_line(report, shop, frames):
    executions = collections.defaultdict(list)
    for address, stack in frames.items():
        executions[stack[0][1]].append(own_counts(shop)[address])
    rows = report(shop.data, "--by", "line", "--dsos", shop.binary)
    lines = [row for row in rows if row["file"].endswith("/programs/shop.c")]
    assert column(lines, "line") == {line: sum(counts) for line, counts in executions.items()}
    assert column(lines, "line", "executions") == {line: max(counts) for line, counts in executions.items()}
    assert [row["executions"] for row in rows if not row["file"]] == [""]


def test_inlined_code_has_its_own_row_and_can_be_chosen(report, shop, frames):
    counts = own_counts(shop)
    inlined = sum(counts[address] for address, stack in frames.items() if stack[0][0] == "taxed")
    whole = int(report(shop.data, "-S", "sell")[0]["instructions"])
    assert inlined and column(report(shop.data, "--inline", "-S", "sell"), "inlined") == \
        {"taxed": inlined, "": whole - inlined}
    assert column(report(shop.data, "--inline", "-S", "tax*"), "function") == {"sell": inlined}


@pytest.mark.parametrize("key", ["function", "binary", "thread", "line", "address"])
def test_cycles_add_up_under_every_key(report, info, shop_on_cpus, key):
    rows = report(shop_on_cpus.data, "--by", key, "--order", "cycles")
    cycles = [int(row["emulated_cycles"]) for row in rows]
    assert cycles == sorted(cycles, reverse=True)
    assert sum(cycles) == info(shop_on_cpus.data)["emulated_cycles"] > 0


def test_cycles_are_those_of_the_packets(taken, info, record, bare):
    data = record(bare.binary, options=["--cycles"]).data
    packets = taken("dump", "--packets", data).stdout
    traced = packets[packets.index("TIP.PGE"):packets.rindex("TIP.PGD")]
    assert traced.count("TIP.PGE") == 1
    assert info(data)["emulated_cycles"] == sum(int(value, 16) for value in re.findall(r"CYC (\w+)", traced))


def test_the_three_formats_hold_one_table(taken, report, shop):
    rows = report(shop.data, "-n", 7)
    objects = json.loads(taken("report", shop.data, "-n", 7, "--format", "json").stdout)
    heading, _, _, *lines, _, footer = taken("report", shop.data, "-n", 7).stdout.splitlines()
    total = sum(shop.counts.values())
    assert heading == f"# {total:,} instructions from Intel PT, emulated; no gaps"
    assert footer.startswith(f"# 7 of {len(report(shop.data))} rows")
    assert len(rows) == len(objects) == len(lines) == 7
    for row, item, line in zip(rows, objects, lines):
        count = item["instructions"]
        assert (list(row), int(row["instructions"]), row["function"]) == (list(item), count, item["function"])
        assert item["percent"] == pytest.approx(100 * count / total, abs=0.0051)
        assert line.split()[:2] == [f"{row['percent']}%", f"{count:,}"] and line.endswith(row["function"])


def test_order_and_limits(report, shop):
    assert [row["function"] for row in report(shop.data, "--order", "calls", "-d", shop.binary, "-n", 2)] == \
        ["sell", "resell"]
    rows = report(shop.data)
    least = sum(shop.counts.values()) * 0.02
    assert report(shop.data, "--percent-limit", 2) == \
        [row for row in rows if int(row["instructions"]) >= least] != rows
    assert report(shop.data, "--sort", "dso,sym", "--stdio", "-e", "intel_pt") == rows


@pytest.mark.parametrize("arguments, status, message", [
    (["--by", "colour"], 2, "function, binary, process"),
    (["--order", "cycles"], 2, "intel_pt/cyc/"),
    (["--by", "line", "--order", "calls"], 2, "only by function"),
    (["--comms", "bare"], 2, "no option --comms"),
    (["-S", "absent"], 1, "nothing that ran matches"),
    (["--pid", "1"], 1, "--by thread"),
    (["--cpu", "0"], 1, "not recorded by CPU"),
    (["-e", "cycles"], 1, "no samples of 'cycles'"),
])
def test_what_cannot_be_shown_is_explained(taken, bare, arguments, status, message):
    result = taken("report", bare.data, *arguments, status=status)
    assert message in result.stderr and not result.stdout


def test_a_time_range_needs_timestamps(taken, record, bare):
    data = record(bare.binary, options=["--timeless"]).data
    assert "needs timestamps" in taken("report", data, "--time", "0,1", status=2).stderr


def test_branch_stacks_count_the_code_between_their_branches(taken, report, bare, binutils, tmp_path):
    sampled = tmp_path / "stacks.data"
    taken("inject", "-i", bare.data, "--itrace=i500il16", "--strip", "-o", sampled)
    listing = binutils("objdump", "-d", "--no-show-raw-insn", bare.binary)
    addresses = [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]
    entry = int(re.search(r"(\w+) <step>:", listing)[1], 16)
    printed = subprocess.run(["perf", "script", "-i", sampled, "-F", "brstack"], capture_output=True,
                             text=True, check=True).stdout
    expected, calls = collections.Counter(), 0
    for line in printed.splitlines():
        branches = [(int(source, 16), int(target, 16))
                    for source, target in re.findall(r"0x(\w+)/0x(\w+)", line)]
        calls += sum(target == entry for _, target in branches)
        for (last, _), (_, first) in zip(branches, branches[1:]):
            expected.update(address for address in addresses if first <= address <= last)
    counted = by_address(report(sampled, "--by", "address"))
    assert calls and {address: count for (_, address), count in counted.items() if count} == expected
    assert column(report(sampled), "function", "calls")["step"] == calls
    assert "from sampled branch stacks" in taken("report", sampled).stdout
