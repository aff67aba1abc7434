/* The two halves of the disassembler. Each is false if it has no text for the bytes. */
#pragma once

#include "isa/text.h"

#include <Zydis/Zydis.h>

struct x86_speller {
    ZydisFormatter formatter;
    bool intel;
};

void x86_speller_init(struct x86_speller *speller, bool intel);
bool x86_spell(const struct x86_speller *speller, enum isa isa, const uint8_t *bytes,
               const struct instruction *instruction, uint64_t address, struct instruction_text *text);

enum { LONGEST_X86_MNEMONIC = 32 };

/* The name that GNU tools give an instruction, without its prefixes. False to leave it as Zydis prints it. */
bool x86_mnemonic(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands, bool intel,
                  char out[LONGEST_X86_MNEMONIC]);

/* Zeroed, it is ready. */
struct arm_speller {
    bool tried_loading;
    void *library;     /* NULL if LLVM is not installed */
    void *disassemble; /* LLVMDisasmInstruction */
    void *contexts[ISA_COUNT];
    uint64_t pages[32]; /* what ADRP last put in each register */
    uint32_t pages_known;
    uint64_t next_address; /* where `pages` hold */
};

bool arm_spell(struct arm_speller *speller, enum isa isa, const uint8_t *bytes,
               const struct instruction *instruction, uint64_t address, struct instruction_text *text);
void arm_speller_free(struct arm_speller *speller);

/* Puts an address in place of the last operand. */
void replace_last_operand(struct instruction_text *text, uint64_t address);
