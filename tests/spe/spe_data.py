"""Makes SPE records and the perf.data around them. It shares no code with taken, and perf reads its files."""
import struct

PMU, PID = 9, 700
N1, AMPERE_ONE, HIP12, UNLISTED = 0x410FD0C0, 0xC00FAC40, 0x480FD060, 0x410FD030
RETIRED, L1_ACCESS, L1_MISS, TLB_ACCESS, TLB_WALK, NOT_TAKEN, MISPREDICTED, LLC_ACCESS, LLC_MISS, REMOTE = (
    1 << bit for bit in range(1, 11))
PARTIAL_PREDICATE, EMPTY_PREDICATE = 1 << 17, 1 << 18
OTHER, LOAD, STORE, BRANCH = (0, 0), (1, 0), (1, 1), (2, 1)
TRUNCATED, PARTIAL, COLLISION = 1, 4, 8
NON_SECURE = 1 << 63


def packet(header, value, size):
    return bytes([header]) + value.to_bytes(size, "little")


def sized(header, value):
    """An events or data source packet, in the fewest bytes that hold it."""
    log = next(log for log in range(4) if value >> (8 << log) == 0)
    return packet(header | log << 4, value, 1 << log)


def spe_record(pc, operation=OTHER, events=RETIRED, total=5, issue=2, *, translation=None, virtual=None,
               physical=None, target=None, source=None, tid=None, time=None, extra=b"", size=64):
    """Padded to `size`. Code addresses are non-secure and at EL0 unless they say otherwise."""
    body = packet(0xB0, pc | NON_SECURE, 8) + packet(0x48 | operation[0], operation[1], 1) + sized(0x42,
                                                                                                   events)
    optional = [(0x64, tid, 4), (0x99, issue, 2), (0x98, total, 2), (0x9A, translation, 2),
                (0xB2, virtual, 8),
                (0xB3, physical, 8), (0xB1, target and target | NON_SECURE, 8)]
    body += b"".join(packet(*field) for field in optional if field[1] is not None)
    body += (b"" if source is None else sized(0x43, source)) + extra
    end = b"\x01" if time is None else packet(0x71, time, 8)
    return body.ljust(size - len(end), b"\0") + end


def text(value):
    padded = value.encode().ljust(len(value) // 64 * 64 + 64, b"\0")
    return struct.pack("<I", len(padded)) + padded


class Recording:
    """Per-CPU buffers of process 700, with a timestamp equal to its time in nanoseconds."""

    def __init__(self, midrs=(N1,), version=1, config=1, config1=0, config2=0, timed=True):
        self.midrs, self.configs, self.timed = midrs, (config, config1, config2), timed
        self.records, self.offsets = [], {}
        words = [PMU, 1]
        if version == 2:
            words = [2, 4, PMU, len(midrs)]
            for cpu, midr in enumerate(midrs):
                words += [0x1010101010101010, cpu, 4, midr, PMU, 256, 0]
        self.add(79, struct.pack("<3Q", 0, 1, 0))
        self.add(70, struct.pack(f"<II{len(words)}Q", 4, 0, *words))
        self.kernel(3, struct.pack("<II", PID, PID) + b"app\0", misc=0x2000)

    def add(self, kind, body, misc=0):
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def kernel(self, kind, body, misc=0, time=1, cpu=0, pid=PID, tid=PID):
        trailer = struct.pack("<II", pid, tid) + struct.pack("<Q", time) * self.timed + struct.pack("<QQ",
                                                                                                    cpu, 1)
        self.add(kind, body + bytes(-len(body) % 8) + trailer, misc)

    def mmap(self, start, size, path, offset=0, protection=5, time=2, pid=PID):
        body = struct.pack("<IIQQQ24xII", pid, pid, start, size, offset, protection, 2) + f"{path}\0".encode()
        self.kernel(10, body, 2 if protection & 4 else 0x2002, time, pid=pid, tid=pid)

    def fork(self, tid, pid=PID, time=3):
        self.kernel(7, struct.pack("<IIIIQ", pid, PID, tid, PID, time), time=time)

    def switch(self, cpu, tid, time, pid=PID):
        self.kernel(14, b"", time=time, cpu=cpu, pid=pid, tid=tid)

    def trace(self, data, cpu=0, flags=0, time=10**9):
        offset = self.offsets.get(cpu, 0)
        self.offsets[cpu] = offset + len(data)
        self.kernel(11, struct.pack("<QQQ", offset, len(data), flags), time=time, cpu=cpu)
        data += bytes(-len(data) % 8)
        self.add(71, struct.pack("<QQQIIiI", len(data), offset, 0, cpu, PID, cpu, 0))
        self.records[-1] += data

    def features(self, data_offset):
        index = []
        for record in self.records:
            index += [struct.pack("<QQ", data_offset, 48)] * (record[0] == 71)
            data_offset += len(record)
        return {6: text("aarch64"), 7: struct.pack("<II", 8, 8), 9: text(f"{self.midrs[0]:#018x}"),
                16: struct.pack("<II", 1, PMU) + text("arm_spe_0"), 18: struct.pack("<Q", len(index)) +
                b"".join(index)}

    def write(self, path, more_features=None):
        config, config1, config2 = self.configs
        fields = 1 | 2 | 4 * self.timed | 128 | 1 << 16
        attr = struct.pack("<IIQQQQQ8xQQ", PMU, 128, config, 4096, fields, 0, 1 << 18 | 1 << 26, config1,
                           config2)
        head = struct.pack("<Q", 1) + attr.ljust(128, b"\0") + struct.pack("<QQ", 104, 8)
        data, data_offset = b"".join(self.records), 104 + len(head)
        features = dict(sorted({**self.features(data_offset), **(more_features or {})}.items()))
        table, offset = b"", data_offset + len(data) + 16 * len(features)
        for body in features.values():
            table += struct.pack("<QQ", offset, len(body))
            offset += len(body)
        header = struct.pack("<8s8Q", b"PERFILE2", 104, 144, 112, 144, data_offset, len(data), 0, 0)
        bitmap = sum(1 << feature for feature in features).to_bytes(32, "little")
        path.write_bytes(header + bitmap + head + data + table + b"".join(features.values()))
        return path
