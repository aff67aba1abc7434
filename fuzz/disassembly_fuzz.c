/* Any bytes as x86 text, in the mode and syntax that the first byte picks. Arm text is LLVM's. */
#include "fuzz.h"

#include "isa/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct disassembler *disassembler = disassembler_open(data[0] & 1);
    enum isa isa = (enum isa)(data[0] / 2 % ISA_A64);
    struct instruction instruction;
    struct instruction_text text;
    fuzz_require(disassembler);
    for (size_t at = 1; at < size; at += instruction.length) {
        disassemble(disassembler, isa, data + at, size - at, at, &instruction, &text);
        fuzz_require(instruction.length && instruction.length <= size - at && *text.mnemonic);
        fuzz_require(!instruction_has_target(&instruction) ||
                     strtoull(text.operands + text.target_at, NULL, 16) == instruction.target);
    }
    disassembler_close(disassembler);
    return 0;
}
