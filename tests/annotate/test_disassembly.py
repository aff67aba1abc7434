"""Boundaries, targets, spelling and marks, against objdump."""
import re
import subprocess

import pytest
from listings import assemble, objdump, rows, sampled

BRANCHES = {
    "x86": re.compile(r"(?:bnd |addr32 )?(?:j\w+|call|loop\w*) ([0-9a-f]+) <"),
    "a64": re.compile(r"(?:b|bl|b\.\w+|[ct]bn?z) (?:.*, )?([0-9a-f]+) <"),
    "arm": re.compile(r"(?:b(?:lx?)?(?:\w\w)?(?:\.[nw])?|cbn?z) (?:.*, )?([0-9a-f]+) <"),
}
EXTENSIONS = {
    "x86": """f: vaddpd (%rax){1to8}, %zmm1, %zmm2{%k1}{z}; vpternlogd $0x96, 0x40(%rdi), %zmm30, %zmm31
        vgatherdps (%rax,%zmm3,4), %zmm4{%k2}; vaddps {rn-sae}, %zmm1, %zmm2, %zmm3; kortestq %k1, %k2; jne f
        vpcompressb %zmm0, (%rsi){%k3}; vpdpbusd 0x1000(%rax), %zmm1, %zmm2; vaddph %zmm1, %zmm2, %zmm3
        vcvtne2ps2bf16 %zmm1, %zmm2, %zmm3; vcvtpd2psy (%rax), %xmm0; vfpclasspsz $1, (%rax), %k1
        tdpbssd %tmm1, %tmm2, %tmm3; cvtsi2sdl (%rax), %xmm0; crc32b (%rax), %eax; fildll (%rax); fdivrp
        fsub %st, %st(2); shlq %cl, (%rax); ret""",
    "a64": """.arch armv9-a+sve2+lse+memtag
        f: paciasp; bti c; ptrue p0.s; 1: whilelo p1.s, x0, x1; ld1w {z0.s}, p1/z, [x2, x0, lsl #2]
        fmla z1.s, p1/m, z0.s, z2.s; st1w {z1.s}, p1, [x3, x0, lsl #2]; incw x0; b.mi 1b
        histcnt z0.s, p0/z, z1.s, z2.s; casal x0, x1, [x2]; ldaddal w0, w1, [x2]; swpal x3, x4, [x5]
        caspal x0, x1, x2, x3, [x4]; tbz x0, #40, 1b; ldraa x0, [x1]; blraa x0, x1; braaz x2; irg x0, sp
        autiasp; retab; .word 0x14000000""",
    "arm": """.syntax unified; .arch armv8-a; .thumb; .thumb_func
        f: push {r4, lr}; ldr r0, =0x12345678; cbz r0, 1f; b 1f; .ltorg; .short 0xf000; 1: cmp r0, #1; ite eq
        moveq r0, #2; movne r0, #3; tbb [pc, r0]; .byte 1, 2; bne.w 1b; bl f; pop {r4, pc}; nop""",
}


def compare(taken, tmp_path, machine, binary, theirs, places):
    """Samples some instructions, and checks every one that is then listed. Pairs each with objdump's text."""
    ours = rows(taken, sampled(tmp_path / "perf.data", binary, places), "--limit", 0, "--no-source")
    for row in ours:
        length, text = theirs.get(row["address"], (None, ""))
        target = BRANCHES[machine].match(text)
        assert row["length"] == length, (row, text)
        has_target = row["mark"] and row["target"] is not None and "rip" not in row["operands"]
        if (target or has_target) and text != ".inst":
            assert target and row["target"] == int(target[1], 16), (row, text)
    return [(row["mnemonic"], theirs[row["address"]][1]) for row in ours]


def test_x86_libc(taken, tmp_path):
    libc = "/usr/lib/x86_64-linux-gnu/libc.so.6"
    theirs = objdump("x86", libc)
    pairs = compare(taken, tmp_path, "x86", libc, theirs, list(theirs)[::8])
    assert len(pairs) > 0.9 * len(theirs)
    # objdump has names of its own for padding, string instructions, predicates and x87 waits.
    own_names = re.compile(r"nop|xchg %ax,%ax|%es:|%ds:|pcmp|^fwait|^f(st[sce]|cle|init)")
    assert not {(mnemonic, text) for mnemonic, text in pairs
                if mnemonic.split()[-1] not in text.split() and not own_names.search(text)}


def test_aarch64_libc(taken, tmp_path):
    libc = "/usr/aarch64-linux-gnu/lib/libc.so.6"
    theirs = objdump("a64", libc)
    assert len(compare(taken, tmp_path, "a64", libc, theirs, list(theirs)[::8])) > 0.9 * len(theirs)


def test_thumb_libc(taken, tmp_path):
    """It is stripped, so only exported functions are known to be Thumb or A32."""
    libc = "/usr/arm-linux-gnueabihf/lib/libc.so.6"
    symbols = subprocess.check_output(["readelf", "--dyn-syms", "-W", libc], text=True)
    starts = {int(value, 16) & ~1 for value in re.findall(r": (\w+) +[1-9]\w* FUNC", symbols)}
    theirs = objdump("arm", libc)
    assert len(compare(taken, tmp_path, "arm", libc, theirs, sorted(starts & theirs.keys()))) > 80000


@pytest.mark.parametrize("machine", EXTENSIONS)
def test_extensions_and_data_in_code(taken, tmp_path, machine):
    binary = assemble(tmp_path, machine, EXTENSIONS[machine])
    theirs = objdump(machine, binary)
    mnemonics = [mnemonic for mnemonic, _ in compare(taken, tmp_path, machine, binary, theirs, [min(theirs)])]
    assert len(mnemonics) == len(theirs)
    assert mnemonics == [text.split()[0].replace(".n", "") for _, text in theirs.values()]


X86_MARKS = """f: nop | ret ← | retq ← | repz ret ← | bnd ret ← | ret $8 ← | retw ← | lretq ← | iretq ← |
    sysretq ← | jmp f ↑ | bnd jne f ↑ | loop f ↑ | jrcxz 1f ↓ | je 1f + 1 ↓ | 1: lock incl (%rax) | call f → |
    bnd call f → | call *%rax → | notrack jmp *%rax → | jmp *8(%rip) → | jne f - 64 → | syscall"""
A64_MARKS = """.arch armv8.5-a; f: nop | ret ← | ret x1 ← | retaa ← | retab ← | eret ← | b f ↑ | b.ne f ↑ |
    cbz x0, 1f ↓ | 1: tbnz x0, #3, 1b ↑ | bl f → | blr x1 → | blraaz x1 → | br x1 → | svc #0"""
ARM_MARKS = """f: nop | pop {pc} ← | pop {r4, r8, pc} ← | bx lr ← | mov pc, lr ← | ldr pc, [sp], #4 ← |
    pop {r4} | b f ↑ | bne 1f ↓ | 1: bl f → | blx r3 → | bx r3 →"""


@pytest.mark.parametrize("machine, style, start, cases", [
    ("x86", "att", "", X86_MARKS), ("x86", "intel", "", X86_MARKS), ("a64", "att", "", A64_MARKS),
    ("arm", "att", ".syntax unified; .arch armv7-a; .arm\n", ARM_MARKS),
    ("arm", "intel", ".syntax unified; .arch armv7-a; .thumb; .thumb_func\n", ARM_MARKS),
], ids=["att", "intel", "a64", "a32", "t32"])
def test_marks_come_from_the_instruction(taken, tmp_path, machine, style, start, cases):
    expected = [re.fullmatch(r"(.*?) ?([←→↑↓]?)", case.strip()).groups() for case in cases.split("|")]
    code, marks = zip(*expected)
    binary = assemble(tmp_path, machine, start + "\n".join(code))
    data = sampled(tmp_path / "perf.data", binary, [min(objdump(machine, binary))])
    assert list(zip(code, (row["mark"] for row in rows(taken, data, "-M", style)))) == expected
    text = taken("annotate", data, "--stdio2", "-M", style).stdout
    assert re.findall("[←→↑↓]", text) == list("".join(marks))
