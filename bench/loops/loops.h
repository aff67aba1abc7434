/* Loops of the kinds that programs spend their time in. None has a branch that depends on its data. */
#pragma once

#include <stddef.h>

/* Three of these fit in any first-level cache. */
enum { ARRAY_BYTES = 8192 };

struct loop {
    const char *name;
    void (*run)(void *out, const void *left, const void *right, size_t count);
    size_t element_size;
    int holds_floats;
};

extern const struct loop loops[]; /* ends with a NULL name */
