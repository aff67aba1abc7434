"""Emulated ETM recordings of real programs: counts, ranges and branch lists against what QEMU ran."""
import collections
import csv
import ctypes
import json
import re
import struct
import subprocess

import pytest

MAGIC = b"simpleperf:EtmBranchList"
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void)
{
    static int values[3000];
    for (int i = 0; i < 3000; i++)
        values[i] = i * 7919 % 3001;
    __asm__ volatile("isb");
    qsort(values, 3000, sizeof *values, compare);
    printf("%d\\n", values[17]);
}
"""


def counts(taken, *arguments):
    rows = list(
        csv.reader(taken("report", "--by", "address", "--format", "csv", *arguments).stdout.splitlines()))
    return {(row[0], int(row[1], 16)): int(row[2]) for row in rows[1:]}


def of_binary(all_counts, binary):
    return {key: count for key, count in all_counts.items() if key[0] == str(binary)}


@pytest.fixture(scope="module")
def recorded(record):
    return record(PROGRAM, arm=True, flags=["-no-pie"], options=["--interrupts", "0"])


@pytest.fixture(scope="module")
def branch_list(taken, recorded, tmp_path_factory):
    path = tmp_path_factory.mktemp("list") / "branch_list.data"
    assert not taken("profile", recorded.data, "--to", "branch-list", "-o", path).stderr
    return path


@pytest.mark.parametrize("options", [[], ["--unformatted"], ["--timeless", "--sync", "256"]])
def test_counts_are_true(taken, record, recorded, options):
    run = record(recorded.binary, options=options)
    for threads in ("-j1", "-j3"):
        assert counts(taken, run.data, threads, "--strict") == run.counts


def test_a_branch_list_lacks_only_the_runs_before_exceptions(taken, recorded, branch_list):
    lines = taken("dump", "--ranges", recorded.data).stdout.splitlines()
    ranges = [line.split("\t") for line in lines if not line.startswith("#")]
    assert sum(int(fields[2]) for fields in ranges) == sum(recorded.counts.values())
    without_atom = collections.Counter()
    for _, _, instructions, _, ending, path in ranges:
        # The program's one barrier takes an atom without being a branch.
        without_atom[path] += int(instructions) * (ending == "-" and path != str(recorded.binary))
    expanded = counts(taken, branch_list, "--strict")
    lacking = collections.Counter()
    for key, count in recorded.counts.items():
        assert expanded.get(key, 0) <= count
        lacking[key[0]] += count - expanded.get(key, 0)
    assert set(expanded) <= set(recorded.counts) and +lacking and +lacking == +without_atom


def test_a_branch_list_has_the_direct_edges(taken, recorded, branch_list, tmp_path):
    def edges(source):
        taken("profile", source, "--to", "autofdo", "--binary", recorded.binary, "-o", tmp_path / "text")
        return set(re.findall(r"(?m)^([0-9a-f]+)->([0-9a-f]+):(\d+)$", (tmp_path / "text").read_text()))
    code = recorded.binary.read_bytes()
    direct = {edge for edge in edges(recorded.data)
              if int(edge[0], 16) and struct.unpack_from("<I", code, int(edge[0], 16))[0] >> 25 != 0x6b}
    assert direct and edges(branch_list) == direct


def test_a_list_made_without_the_binary_expands_the_same(taken, recorded, branch_list, tmp_path):
    moved = recorded.binary.rename(tmp_path / "moved")
    try:
        made = taken("profile", recorded.data, "--to", "branch-list", "-o", tmp_path / "list", "--strict")
        assert str(recorded.binary) in taken("report", tmp_path / "list").stderr
    finally:
        moved.rename(recorded.binary)
    assert "file offsets" in made.stderr
    assert counts(taken, tmp_path / "list") == counts(taken, branch_list)


def test_a_list_of_one_binary(taken, recorded, tmp_path):
    taken("profile", recorded.data, "--to", "branch-list", "--binary", recorded.binary, "-o",
          tmp_path / "list")
    assert counts(taken, tmp_path / "list") == of_binary(recorded.counts, recorded.binary)
    taken("profile", recorded.data, "--to", "branch-list", "--binary", "absent", "-o", tmp_path / "no",
          status=1)
    assert not (tmp_path / "no").exists()


def zstd(data):
    library, out = ctypes.CDLL("libzstd.so.1"), ctypes.create_string_buffer(len(data) + 1024)
    size = library.ZSTD_compress(out, ctypes.c_size_t(len(out)), data, ctypes.c_size_t(len(data)), 3)
    return out.raw[:size]


def new_form(messages, compressed, version=1):
    packed = [zstd(message) if compressed else message for message in messages]
    return MAGIC + struct.pack("<IB", version, compressed) + b"".join(struct.pack("<I", len(m)) + m
                                                                      for m in packed)


@pytest.mark.parametrize("compressed", [False, True])
def test_the_new_form_sums_its_messages(taken, branch_list, tmp_path, compressed):
    once, path = counts(taken, branch_list), tmp_path / "list"
    whole = new_form([branch_list.read_bytes()] * 2, compressed)
    path.write_bytes(whole)
    assert counts(taken, path) == {key: 2 * count for key, count in once.items()}
    path.write_bytes(whole[:-9])
    assert counts(taken, path) == once
    assert "cut short" in taken("report", path, "--strict", status=3).stderr


def dumped_runs(taken, path):
    lines = taken("dump", path).stdout.splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def test_a_list_is_written_again_with_equal_runs_summed(taken, branch_list, tmp_path):
    taken("profile", branch_list, "--to", "branch-list", "-o", tmp_path / "copy")
    assert (tmp_path / "copy").read_bytes() == branch_list.read_bytes()
    (tmp_path / "new").write_bytes(new_form([branch_list.read_bytes()] * 3, True))
    taken("profile", tmp_path / "new", "--to", "branch-list", "-o", tmp_path / "old")
    assert (tmp_path / "old").read_bytes().startswith(field(1, MAGIC))
    assert dumped_runs(taken, tmp_path / "old") == [
        [address, str(3 * int(count)), atoms] for address, count, atoms in dumped_runs(taken, branch_list)]


def test_the_old_form_compressed_or_damaged(taken, branch_list, tmp_path):
    path, whole = tmp_path / "list.zst", branch_list.read_bytes()
    path.write_bytes(zstd(whole))
    assert counts(taken, path) == counts(taken, branch_list)
    path.write_bytes(whole[:-5])
    assert "damaged or cut short" in taken("report", path, status=1).stderr
    path.write_bytes(new_form([whole], False, version=2))
    assert "version 2" in taken("report", path, status=1).stderr


def field(number, value):
    if isinstance(value, bytes):
        return bytes([number << 3 | 2]) + varint(len(value)) + value
    return bytes([number << 3]) + varint(value)


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def test_thumb_barriers_and_waits_in_simpleperfs_own_layout(taken, tmp_path):
    source, binary = tmp_path / "thumb.s", tmp_path / "thumb"
    source.write_text(
        ".syntax unified\n.thumb\n.globl _start\n.thumb_func\n_start: nop\nisb\nwfi\nbne.w _start\nbx lr\n")
    subprocess.run(["clang-19", "--target=armv7a-linux-gnueabi", "-nostdlib", "-static", "-fuse-ld=lld",
                    "-Wl,-Ttext=0x20000", source, "-o", binary], check=True)
    run = field(1, bytes([0b1011111])) + field(2, 7) + field(3, 5)
    address = field(1, 0x20001) + field(2, run)
    (tmp_path / "list").write_bytes(field(1, MAGIC) + field(2, field(1, bytes(binary)) + field(3, address)))
    expected = {0x20000: 10, 0x20002: 10, 0x20006: 10, 0x20008: 10, 0x2000c: 5}
    assert counts(taken, tmp_path / "list") == {(str(binary), key): count for key, count in expected.items()}
    assert dumped_runs(taken, tmp_path / "list") == [["0x20001", "5", "EEEEENE"]]


def test_simpleperfs_files(taken, corpus, tmp_path):
    result = json.loads(taken("info", "--format", "json", corpus / "simpleperf/old_branch_list.data").stdout)
    assert "8da63b942d0fb13311579b97e88471669b36f41a" in json.dumps(result)
    taken("profile", corpus / "simpleperf/perf_etm.data", "--to", "branch-list", "-o", tmp_path / "list")
    entry = field(1, 0x1000) + field(2, field(1, b"\7") + field(2, 3) + field(3, 1))
    assert field(3, entry) in (tmp_path / "list").read_bytes()
    theirs = corpus / "simpleperf/old_branch_list.data"
    taken("profile", theirs, "--to", "branch-list", "-o", tmp_path / "copy")
    assert dumped_runs(taken, theirs) and dumped_runs(taken, tmp_path / "copy") == dumped_runs(taken, theirs)


def test_a_modules_runs_start_from_its_text(taken, corpus, tmp_path):
    """simpleperf notes that this module's .text, at address 0, lies a page into its memory."""
    taken("profile", corpus / "simpleperf/perf_kernel.data", "--to", "branch-list", "--binary", "rq_stats.ko",
          "-o", tmp_path / "list")
    assert dumped_runs(taken, tmp_path / "list")[0][0] == "0x0"


@pytest.fixture(scope="module")
def simpleperfs_loop(corpus, tmp_path_factory):
    """The traced program is not public. This has its branches, as simpleperf's own profile shows them."""
    profile = (corpus / "simpleperf/perf_inject.data").read_text()
    code = dict.fromkeys(range(0x1000, 0x1100, 4), "nop")
    for source, target in re.findall(r"(\w+)->(\w+):", profile):
        code[int(source, 16)] = "br x0" if target == "0" else f"b.ne . + {int(target, 16) - int(source, 16)}"
    binary = tmp_path_factory.mktemp("loop") / "etm_test_loop"
    build_id = re.search(r"build_id: (0x\w{32})", profile)[1]
    subprocess.run(["aarch64-linux-gnu-gcc", "-nostdlib", "-shared",
                    f"-Wl,-Ttext=0x1000,--build-id={build_id}",
                    "-o", binary, "-xassembler", "-"], input="\n".join([*code.values(), ""]), text=True,
                   check=True)
    expected = collections.Counter()
    for first, last, count in re.findall(r"(\w+)-(\w+):(\d+)", profile):
        expected.update(dict.fromkeys(range(int(first, 16), int(last, 16) + 1, 4), int(count)))
    return binary, expected


@pytest.mark.parametrize("name", ["perf_etm", "perf_with_unformatted_trace", "perf_v0_small"])
def test_trace_from_hardware_gives_simpleperfs_counts(taken, corpus, simpleperfs_loop, tmp_path, name):
    binary, expected = simpleperfs_loop
    assert sum(expected.values()) == 944
    data = corpus / f"simpleperf/{name}.data"
    taken("profile", data, "--to", "branch-list", "-o", tmp_path / "list")
    for source in data, tmp_path / "list":
        found = counts(taken, source, "--binary", binary)
        assert {address: count for (_, address), count in found.items()} == expected


def test_no_run_is_made_without_a_mapping(taken, recorded, branch_list, tmp_path):
    data = bytearray(recorded.data.read_bytes())
    # In an MMAP2 record, the address lies 56 bytes before the path.
    for path in re.finditer(re.escape(bytes(recorded.binary)) + b"\0", data):
        if struct.unpack_from("<I", data, path.start() - 72) == (10,):
            struct.pack_into("<Q", data, path.start() - 56, 1 << 40)
    (tmp_path / "perf.data").write_bytes(data)
    made = taken("profile", tmp_path / "perf.data", "--to", "branch-list", "-o", tmp_path / "list")
    assert "maps nothing" in made.stderr
    assert counts(taken, tmp_path / "list") == {
        key: count for key, count in counts(taken, branch_list).items() if key[0] != str(recorded.binary)}


@pytest.mark.parametrize("command, wanted", [
    ("report --callers compare", "compare"), ("annotate compare", "ret"), ("script --itrace=c", "qsort"),
    ("timeline --to folded", "main;"), ("analyze --arch neoverse-n1 --symbol main", "Ran 2,999 times"),
    ("profile --binary program --to llvm -o -", "compare:"), ("info", "CoreSight")])
def test_commands_read_arm_trace(taken, recorded, command, wanted):
    assert wanted in taken(*command.split(), "-i", recorded.data, "--strict").stdout


@pytest.mark.parametrize("register, value, words", [(0, 0x1041, "return stack"), (5, 32, "speculatively")])
def test_what_makes_a_list_inexact_is_said_once(taken, recorded, tmp_path, register, value, words):
    data = bytearray(recorded.data.read_bytes())
    struct.pack_into("<Q", data, data.index(b"\x40" * 8) + 8 * (3 + register), value)
    (tmp_path / "perf.data").write_bytes(data)
    said = taken("profile", tmp_path / "perf.data", "--to", "branch-list", "-o", tmp_path / "list").stderr
    assert sum(words in line for line in said.splitlines() if "warning" in line) == 1


def test_a_cut_recording_gives_what_precedes_the_cut(taken, recorded, tmp_path):
    truth = recorded.counts
    data = recorded.data.read_bytes()
    (tmp_path / "cut").write_bytes(data[:len(data) // 2 + 5])
    partial = counts(taken, tmp_path / "cut")
    assert all(count <= truth[key] for key, count in partial.items())
    assert sum(partial.values()) > sum(recorded.counts.values()) // 3
    assert "cut short" in taken("report", tmp_path / "cut", "--strict", status=3).stderr
