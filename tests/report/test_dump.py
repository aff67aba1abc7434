"""`taken dump`, against `perf report -D` and QEMU's counts."""
import re
import subprocess


def test_records_and_packets_are_those_that_perf_dumps(taken, shop_on_cpus):
    ours = taken("dump", shop_on_cpus.data).stdout
    perfs = subprocess.run(["perf", "report", "-D", "--itrace=e", "-i", shop_on_cpus.data],
                           capture_output=True, text=True, check=True).stdout
    record = r"(0x\w+) \[(0x\w+)\]: PERF_RECORD_([A-Z_2]+)"
    assert set(re.findall(record, ours)) == set(re.findall(record, perfs))
    for packet in (r" TNT ([TN]+)", r" (CYC|MTC|TSC) (0x\w+)", r" (TIP\S*|FUP|PSB) "):
        assert sorted(re.findall(packet, ours.replace("\n", " \n"))) == \
            sorted(re.findall(packet, perfs.replace("\n", " \n"))) != []


def test_packets_are_shown_at_their_file_offsets_without_binaries(taken, bare, tmp_path):
    data = bare.data.read_bytes()
    result = taken("dump", "--packets", "-", "--symfs", tmp_path, input=data, text=False)
    packets = re.findall(r"^ *(\w+):((?: [0-9a-f]{2}\b)+)", result.stdout.decode(), re.MULTILINE)
    assert len(packets) > 100 and not result.stderr
    assert all(data.startswith(bytes.fromhex(shown), int(offset, 16)) for offset, shown in packets)


def test_ranges_hold_every_instruction(taken, shop):
    lines = taken("dump", "--ranges", shop.data).stdout.splitlines()
    assert sum(int(line.split("\t")[2]) for line in lines if not line.startswith("#")) == \
        sum(shop.counts.values())
