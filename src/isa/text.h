/* Instructions as text, for x86 and Arm on any host. Lengths and branch kinds never come from the text: they
 * are isa_decode()'s. */
#pragma once

#include "isa/isa.h"

struct disassembler;

struct instruction_text {
    char mnemonic[48]; /* with its prefixes */
    /* A direct branch's target comes last, as 0xADDRESS from `target_at` on, so that a name can replace it.
     */
    char operands[160];
    uint8_t target_at;
    bool has_reference;
    uint64_t reference; /* the data address that a PC-relative operand stands for */
};

/* For one thread. `intel` chooses x86's syntax. NULL when memory is out. */
struct disassembler *disassembler_open(bool intel);
void disassembler_close(struct disassembler *disassembler);

/* Decodes like isa_decode() and always fills both results: bytes that are no instruction become data of the
 * smallest instruction's length, and the result is false. `size` is at least 1. Arm's IT blocks and ADRP
 * pairs are followed from call to call, so go through code in order. */
bool disassemble(struct disassembler *disassembler, enum isa isa, const uint8_t *bytes, size_t size,
                 uint64_t address, struct instruction *instruction, struct instruction_text *text);

/* Likewise for the next word of data among code, or for what is left of one. */
void disassemble_data(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction,
                      struct instruction_text *text);

/* Whether Arm code was shown as plain numbers because LLVM could not be loaded. */
bool disassembler_lacks_llvm(const struct disassembler *disassembler);
