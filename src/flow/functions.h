/* The functions that appear in call stacks, each numbered once whichever process ran it. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "program/image.h"

enum function_role {
    FUNCTION_PLAIN,
    FUNCTION_SETJMP,
    FUNCTION_UNWINDER, /* leaves by a jump into a caller: longjmp, and the exception unwinder */
    FUNCTION_MARKER,   /* no code, but a stretch of time such as "[syscall]" or a gap */
};

struct function {
    uint32_t index;
    enum function_role role;
    const char *name;            /* demangled; "BINARY+0xADDRESS" without a symbol */
    struct image *image;         /* NULL for a marker and for unmapped code */
    const struct symbol *symbol; /* NULL if it has none */
    uint64_t address;            /* the ELF address of its entry */
    uint64_t family;             /* equal for a function and its .cold part */
};

/* Zeroed, it is empty. Functions never move. */
struct functions {
    VEC(struct function *) list;
    struct map index_of;
    struct arena arena;
};

/* The function of a symbol or, without one, the function that starts at `address`: 0 if that is unknown. Each
 * is NULL when memory is out. */
const struct function *functions_at(struct functions *functions, struct image *image,
                                    const struct symbol *symbol, uint64_t address);
/* `name` is a string constant. */
const struct function *functions_marker(struct functions *functions, const char *name);
void functions_free(struct functions *functions);
