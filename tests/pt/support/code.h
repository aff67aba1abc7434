/* Random x86 code. It computes nothing: whoever runs it chooses each outcome. */
#pragma once

#include "base/vec.h"
#include "isa/isa.h"

enum op {
    OP_PLAIN,
    OP_PTWRITE,
    OP_XBEGIN,
    OP_XEND,
    OP_CALL_NEXT, /* to the next instruction, which the CPU's return stack ignores */
    OP_JUMP,
    OP_CALL,
    /* The rest need a packet. */
    OP_CONDITIONAL,
    OP_INDIRECT_JUMP,
    OP_INDIRECT_CALL,
    OP_RETURN,
    OP_FAR_JUMP,
    OP_SYSCALL,
    OP_SYSRET,
};

enum { CODE_FILE_OFFSET = 0x1000 };

struct operation {
    enum op op;
    uint64_t address;
    size_t target; /* the index of a direct branch's */
    bool filtered_out;
};

struct random_code {
    uint64_t address;
    enum isa isa;
    VEC(struct operation) operations;
    VEC(uint8_t) bytes;
    size_t traced_size; /* the bytes before the first operation that is filtered out */
    const char *path;   /* of an ELF file that holds it at `address` */
};

enum code_role { CODE_USER, CODE_USER_FILTERED, CODE_KERNEL };

/* No loop in it goes round without a packet, and no operation falls off its end or out of the filter. */
void random_code_make(struct random_code *code, uint64_t *seed, const char *name, uint64_t address,
                      enum isa isa, enum code_role role);
void random_code_free(struct random_code *code);

/* False if no operation starts at the address. */
bool random_code_find(const struct random_code *code, uint64_t address, size_t *index);
