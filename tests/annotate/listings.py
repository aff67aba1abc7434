"""Recordings made by hand for code that never ran here, and readers of listings."""
import csv
import io
import re
import struct
import subprocess

PID, PT_PMU = 700, 8
KERNEL, USER = 1, 2
TOOLS = {"x86": "x86_64-linux-gnu-", "a64": "aarch64-linux-gnu-", "arm": "arm-linux-gnueabihf-"}


def perf_record(kind, body, misc=0):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def mmap(start, size, offset, path, mode=USER):
    pid = PID if mode == USER else -1
    return perf_record(1, struct.pack("<iiQQQ", pid, pid, start, size, offset) + f"{path}\0".encode(), mode)


def sample(address, period=1, branches=()):
    """`branches` are pairs of source and target, the newest first."""
    stack = b"".join(struct.pack("<QQ8x", *branch) for branch in branches)
    stack = stack and struct.pack("<Q", len(branches)) + stack
    return perf_record(9, struct.pack("<QiiQ", address, PID, PID, period) + stack, USER)


def pt_trace(packets):
    info = perf_record(70, struct.pack("<II10Q", 1, 0, PT_PMU, 0, 1, 0, 0, 1 << 10, 1 << 11, 0, 0, 0))
    packets += bytes(-len(packets) % 8)
    return info + perf_record(71, struct.pack("<QQQIiiI", len(packets), 0, 0, 0, PID, -1, 0)) + packets


def write_recording(path, records, pmu=0, branch_stacks=False):
    """Samples hold an address, a thread and a period."""
    fields, any_branch = 1 | 2 | 256 | 2048 * branch_stacks, 8 * branch_stacks
    attr = struct.pack("<IIQQQ40xQ", pmu, 128, 0, 1, fields, any_branch).ljust(128 + 16, b"\0")
    data = b"".join(records)
    sections = 104, len(attr), 104 + len(attr), len(data)
    header = struct.pack("<8s6Q48x", b"PERFILE2", 104, len(attr), *sections)
    path.write_bytes(header + attr + data)
    return path


def mapping(binary):
    """Of its code, at its ELF addresses."""
    headers = subprocess.check_output(["readelf", "-lW", binary], text=True)
    code = re.search(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R.E", headers)
    offset, start, size = (int(field, 16) for field in code.groups())
    return mmap(start, size, offset, binary)


def sampled(path, binary, addresses, periods=None):
    """A recording with a sample at each of a binary's ELF addresses."""
    samples = map(sample, addresses, periods or [1] * len(addresses))
    return write_recording(path, [mapping(binary), *samples])


def assemble(folder, machine, code, *link_flags):
    """A program whose one function, f, is these instructions."""
    (folder / "f.s").write_text(f".text\n.globl f\n.type f, %function\n{code}\n.size f, . - f\n")
    subprocess.run([TOOLS[machine] + "as", "-o", "f.o", "f.s"], cwd=folder, check=True)
    subprocess.run([TOOLS[machine] + "ld", "-e", "f", "-o", "f", "f.o", *link_flags], cwd=folder, check=True)
    return folder / "f"


def objdump(machine, binary):
    """By address: the length, and the text without comment."""
    text = subprocess.check_output([TOOLS[machine] + "objdump", "-dzw", "-j", ".text", binary], text=True)
    # Data that looks like the first half of a wide Thumb instruction, just before the next symbol.
    text = re.sub(r"Address \w+ is out of bounds", "0000 0000\t.inst", text)
    lines = re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", text, re.M)
    comment = re.compile({"x86": "#", "a64": "//", "arm": "@"}[machine] + ".*")
    return {int(address, 16): (len(code.replace(" ", "")) // 2, " ".join(comment.sub("", spelling).split()))
            for address, code, spelling in lines}


def rows(taken, *arguments):
    """The instructions of `taken annotate`, with their numbers as numbers."""
    found = list(csv.DictReader(io.StringIO(taken("annotate", *arguments, "--format", "csv").stdout)))
    for row in found:
        for name in ("address", "count", "length", "target", "taken", "loop_entries"):
            row[name] = int(row[name], 0) if row[name] else None
    return found
