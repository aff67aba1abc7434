/* The functions that appear in call stacks, each numbered once whichever process ran it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "program/routine.h"

enum function_role {
    FUNCTION_PLAIN,
    FUNCTION_SETJMP,
    FUNCTION_UNWINDER, /* leaves by a jump into a caller: longjmp, and the exception unwinder */
    FUNCTION_SWITCHER, /* leaves onto another stack */
    FUNCTION_MARKER,   /* no code, but a stretch of time such as "[syscall]" or a gap */
};

struct function {
    uint32_t index;
    enum function_role role;
    const char *name;            /* demangled; "BINARY+0xADDRESS" without a symbol */
    struct image *image;         /* NULL for a marker and for unmapped code */
    const struct symbol *symbol; /* NULL if it has none */
    uint64_t address;            /* the ELF address of its entry; 0 if that is unknown */
    uint64_t size;               /* 0 if its end is unknown */
    uint64_t family;             /* equal for a function and its .cold part */
};

/* Zeroed, it is empty. Functions never move. */
struct functions {
    VEC(struct function *) list;
    struct map index_of;
    VEC(struct routines) routines; /* by image */
    struct arena arena;
};

/* The function that holds an ELF address of `image`, which may be NULL. Where neither symbols nor unwind
 * tables say, one starts at the address if it was `entered` by a call. Each of these is NULL when memory is
 * out. */
const struct function *functions_at(struct functions *functions, struct image *image, uint64_t address,
                                    bool entered);
/* `name` is a string constant. */
const struct function *functions_marker(struct functions *functions, const char *name);
/* Where an exception lands that leaves the call at an ELF address of `function`; 0 if that is unknown. */
uint64_t functions_landing_pad(const struct functions *functions, const struct function *function,
                               uint64_t address);
void functions_free(struct functions *functions);
