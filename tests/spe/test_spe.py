"""SPE packets, records and events, against perf and Arm's own decoder."""
import csv
import gzip
import io
import json
import random
import re
import shutil
import struct
import subprocess

import pytest
import spe_data as spe
from spe_data import Recording, packet, sized, spe_record

KERNEL = 0xFF800008001000 | 1 << 61


def perf(*arguments):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    return subprocess.run(["perf", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def records(taken, *arguments):
    return list(csv.DictReader(io.StringIO(taken("mem", "--records", *arguments).stdout)))


def packet_lines(text):
    return re.findall(r"^\.  [0-9a-f]{8}: .*", text, re.MULTILINE)


def random_packet(rng):
    """Every kind that perf 6.1 knows, with any index and in either form of header."""
    extended = bytes([0x20 | rng.randrange(4)]) * (rng.random() < 0.2)
    return rng.choice([
        bytes(rng.randrange(1, 40)), b"\x01", packet(0x71, rng.getrandbits(64), 8),
        extended + packet(0xB0 | rng.randrange(8), rng.getrandbits(64), 8),
        extended + packet(0x98 | rng.randrange(8), rng.getrandbits(16), 2),
        packet(0x64 | rng.randrange(4), rng.getrandbits(32), 4),
        sized(0x42, rng.getrandbits(rng.choice([8, 16, 32, 64]))),
        sized(0x43, rng.getrandbits(rng.choice([8, 16, 32, 64]))),
        bytes([rng.choice([0x02, 0x1F, 0x80, 0xFF])]),
    ])


def test_packet_text_equals_perfs(taken, tmp_path):
    rng = random.Random(1)
    packets = [packet(0x48 | kind, payload, 1) for kind in range(4) for payload in range(256)]
    packets += [random_packet(rng) for _ in range(5000)]
    data = b"".join(packets) + b"\x01"
    recording = Recording()
    recording.trace(data + bytes(-len(data) % 8))
    path = recording.write(tmp_path / "packets.data")
    ours = packet_lines(taken("dump", path).stdout)
    assert ours == packet_lines(perf("report", "-D", "-i", path)) and len(ours) > len(packets) * 0.9


def random_recording(path, midr, version=1):
    rng, recording = random.Random(2), Recording((midr,) * 2, version)
    recording.mmap(0x400000, 0x1000, "/absent/app")
    recording.fork(701)
    for cpu in range(2):
        recording.switch(cpu, 700 + cpu, 5)
        data = b""
        for index in range(400):
            operation = rng.choice([spe.LOAD, spe.STORE, spe.BRANCH, spe.OTHER])
            fields = {"virtual": rng.getrandbits(40) | rng.getrandbits(4) << 56,
                      "physical": rng.getrandbits(64)}
            if operation == spe.LOAD:
                fields["source"] = rng.choice([0, 3, *range(8, 15)])
            elif operation != spe.STORE:
                fields = {"target": 0x400800} if operation == spe.BRANCH else {}
            data += spe_record(0x400000 + 4 * rng.randrange(64), operation, rng.getrandbits(12),
                               rng.randrange(900),
                               tid=700 + cpu, time=1000 * (2 * index + cpu + 1), **fields)
        recording.trace(data, cpu)
    return recording.write(path)


@pytest.mark.parametrize("midr", [spe.N1, spe.UNLISTED], ids=hex)
@pytest.mark.parametrize("options", [
    [], ["--itrace=i1i"], ["--itrace=bi7i"], ["--itrace=fa", "--ns"],
    ["--itrace=Mbmt", "-F", "tid,cpu,event,addr,data_src,weight,ip,phys_addr"],
], ids=" ".join)
def test_script_equals_perfs(taken, tmp_path, midr, options):
    path = random_recording(tmp_path / "random.data", midr)
    ours = taken("script", path, *options).stdout
    assert ours.splitlines() == perf("script", "-i", path, *options).splitlines() and ours


def test_event_totals_equal_perfs(taken, tmp_path):
    path = random_recording(tmp_path / "random.data", spe.N1)
    names = perf("script", "-i", path, "-F", "event").replace(":", "").split()
    ours = {row["event"]: row["records"] for row in
            json.loads(taken("mem", path, "--by", "event", "--format", "json").stdout)}
    perf_names = {"l1d-refill": "l1d-miss", "tlb-walk": "tlb-miss", "mispredicted": "branch-miss"}
    for event in ["l1d-access", "tlb-access", "llc-access", "llc-miss", "remote-access", *perf_names]:
        assert ours[event] == names.count(perf_names.get(event, event))


def test_perf_reads_what_inject_writes(taken, tmp_path):
    path, fields = random_recording(tmp_path / "random.data",
                                    spe.N1), "tid,time,event,addr,data_src,weight,ip"
    taken("inject", path, "-o", tmp_path / "injected.data")
    expected = perf("script", "-i", path, "-F", fields)
    assert perf("script", "-i", tmp_path / "injected.data", "-F", fields).split() == expected.split()


def test_letters_that_give_nothing_are_refused(taken, tmp_path):
    assert "i1i" in taken("script", random_recording(tmp_path / "r.data", spe.N1), "--itrace=i",
                          status=2).stderr


def test_both_header_versions_read_alike(taken, tmp_path):
    first, second = (records(taken, random_recording(tmp_path / "r.data", spe.N1, version))
                     for version in (1, 2))
    assert first == second and [int(row["time_ns"]) for row in first] == list(range(1000, 801000, 1000))


@pytest.mark.parametrize("buffer, decoded",
                         [("wperf_end.spe", "spe-b1-ts0.csv"), ("wperf_ts.spe", "spe-b1-ts1.csv")])
def test_hardware_buffers_match_arms_decoder(taken, corpus, buffer, decoded):
    [ours] = records(taken, "--raw", "spe", corpus / "spe" / buffer)
    [theirs] = csv.DictReader((corpus / "spe" / decoded).read_text().splitlines())
    columns = {"pc": "pc", "pc_el": "el", "issue_latency": "issue_lat", "total_latency": "total_lat",
               "target": "br_tgt", "target_el": "br_tgt_lvl", "timestamp": "ts"}
    assert {mine: ours[mine] or "0" for mine in columns} == {mine: theirs[other] for mine,
                                                             other in columns.items()}
    assert (ours["operation"], ours["events"]) == ("branch conditional", theirs["event"].lower())


def raw_records(taken, tmp_path, data):
    (tmp_path / "raw.spe").write_bytes(data)
    return json.loads(taken("mem", "--records", "--raw", "spe", tmp_path / "raw.spe", "--format",
                            "json").stdout)


def test_every_field_is_exported(taken, tmp_path):
    extra = packet(0xB4, 0x1234 | spe.NON_SECURE, 8) + packet(0x65, 77, 4)
    [row] = raw_records(taken, tmp_path, spe_record(
        KERNEL, spe.LOAD, spe.RETIRED | 1 << 21 | 1 << 25 | 1 << 50, 100, 10, translation=30, source=0x1234,
        tid=9,
        virtual=0xF5FF800012345678, physical=0xCA00000080001000, target=0x4000 | 2 << 61, time=5,
        extra=extra))
    assert {name: value for name, value in row.items() if value is not None} == {
        "tid": 77, "operation": "load general", "operation_class": 1, "operation_payload": "0x0",
        "events": "retired hit-modified smcu bit50", "event_bits": "0x4000002200002", "total_latency": 100,
        "issue_latency": 10, "translation_latency": 30, "execution_latency": 60, "pc": "0xffff800008001000",
        "pc_el": 1, "pc_ns": 1, "target": "0xff00000000004000", "target_el": 2, "target_ns": 1,
        "previous_target": "0x1234", "previous_target_el": 0, "previous_target_ns": 1,
        "virtual_address": "0xffff800012345678", "virtual_tag": "0xf5", "physical_address": "0x80001000",
        "physical_ns": 1, "physical_checked": 1, "physical_tag": "0xa", "data_source": 0x1234,
        "source": "unknown",
        "context_el1": 9, "context_el2": 77, "timestamp": 5}


def test_operations_are_named(taken, tmp_path):
    expected = {
        (0, 0x01): "other conditional", (0, 0x06): "other simd fp", (0, 0x3E): "other fp sve predicated",
        (0, 0x8A): "other fp sme", (1, 0x05): "store simd fp", (1, 0x10): "load unspecified",
        (1, 0x14): "load memory-tag", (1, 0x21): "store memcpy", (1, 0x25): "store memset",
        (1, 0x30): "load system-register", (1, 0x16): "load atomic acquire-release",
        (1, 0x0B): "store exclusive",
        (1, 0xAC): "load sve predicated gather-scatter", (1, 0x41): "store gcs",
        (2, 0x01): "branch conditional",
        (2, 0x0A): "branch indirect call", (2, 0x12): "branch indirect return", (2, 0x18): "branch",
        (3, 0): None}
    rows = raw_records(taken, tmp_path, b"".join(spe_record(0x1000, operation) for operation in expected))
    assert [row["operation"] for row in rows] == list(expected.values())
    assert [row["vector_bits"] for row in rows if row["vector_bits"]] == [256, 128]


def test_unknown_packets_are_skipped_and_counted(taken, tmp_path):
    extra = b"\x21" + packet(0x98, 0x0101, 2) + packet(0xB7, 0x0171017101710171, 8) + packet(0xD0, 0x0171,
                                                                                             2) + b"\x05"
    (tmp_path / "raw.spe").write_bytes(spe_record(0x1000, extra=extra, time=7) * 3)
    description = json.loads(taken("info", "--raw", "spe", tmp_path / "raw.spe", "--format", "json").stdout)
    assert (description["samples"], description["gaps"]) == (3, 0)
    assert [warning["count"] for warning in description["warnings"] if warning["code"] ==
            "spe-unknown-packet"] == [12]


def test_data_sources_depend_on_the_core(taken, tmp_path):
    recording = Recording((spe.N1, spe.AMPERE_ONE, spe.HIP12, spe.UNLISTED), version=2)
    events = spe.RETIRED | spe.L1_ACCESS | spe.L1_MISS
    for cpu in range(4):
        recording.trace(b"".join(spe_record(0x1000, spe.LOAD, events, source=source)
                                 for source in (0, 8, None)), cpu)
    assert [row["source"] for row in records(taken, recording.write(tmp_path / "mixed.data"))] == [
        "L1", "L2", "past L1", "on-chip cache or device", "L1", "past L1", "peer core", "DRAM", "past L1",
        "past L1", "past L1", "past L1"]


def test_records_find_their_process_by_context_or_switch(taken, tmp_path):
    recording = Recording()
    recording.mmap(0x400000, 0x1000, "/absent/parent")
    recording.fork(800, pid=800)
    recording.kernel(3, struct.pack("<II", 800, 800) + b"child\0", misc=0x2000, time=4, pid=800, tid=800)
    recording.mmap(0x400000, 0x1000, "/absent/child", time=5, pid=800)
    recording.switch(0, 700, 100)
    recording.switch(0, 800, 200, pid=800)
    recording.trace(b"".join(spe_record(0x400000, tid=tid, time=time) for tid, time in
                             [(None, 199), (None, 200), (700, 201), (55555, 202)]))
    assert [(row["pid"], row["binary"])
            for row in records(taken, recording.write(tmp_path / "two.data"))] == [
        ("700", "/absent/parent"), ("800", "/absent/child"), ("700", "/absent/parent"),
        ("800", "/absent/child")]


def hiperf_string(text):
    return struct.pack("<I", len(text) + 1) + text.encode() + b"\0"


def test_hiperfs_dialect(taken, tmp_path):
    """Gzip, placeholder metadata, unpadded payloads with the pid in the last field, and own symbols."""
    recording = Recording()
    recording.records.clear()
    recording.add(79, struct.pack("<5Q8x", 21, 1, 0, 0, 0))
    recording.add(70, struct.pack("<II2Q", 4, 0, 7, 2))
    recording.add(10, struct.pack("<IIQQQ24xII", 700, 700, 0x400000, 0x1000, 0x3000, 5, 2) +
                  b"/system/bin/app\0", 2)
    for offset, tid in [(4096, 701), (64, 702), (0, 701)]:
        data = spe_record(0x400010, spe.LOAD, virtual=0x9000, time=12345, size=45)
        recording.add(71, struct.pack("<QQQIIII", len(data), offset, 0xDEAD, 3, tid, 3, 700))
        recording.records[-1] += data
    symbols = (struct.pack("<I", 1) + hiperf_string("/system/bin/app") +
               struct.pack("<IQQ", 2, 0x4000, 0x3000) +
               hiperf_string("") + struct.pack("<IQI", 1, 0x4008, 16) + hiperf_string("walk_list"))
    path = recording.write(tmp_path / "hiperf.data", {192: symbols})
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert sorted((row["cpu"], row["pid"], row["tid"], row["address"], row["function"])
                  for row in records(taken, path)) == [
        ("3", "700", tid, "0x4010", "walk_list") for tid in ("701", "701", "702")]
    assert json.loads(taken("info", path, "--format", "json").stdout)["gaps"] == 0
    assert "4,096" in taken("mem", path, "--by", "summary").stdout
