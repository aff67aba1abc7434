/* Whether code lies in the binaries and symbols that a filter names. */
#pragma once

#include "program/image.h"

#include <taken/replay.h>

/* For one thread. Set `wanted` and zero the rest, which remembers the last answer. */
struct place_matcher {
    const struct taken_filter *wanted; /* may be NULL */
    const struct symbol *symbol, *perf_symbol;
    bool symbol_matches;
};

static inline bool filter_names_places(const struct taken_filter *filter)
{
    return filter && (filter->binary_count || filter->symbol_count);
}

bool is_listed(const char *const *list, size_t count, const char *name);
/* `image` is NULL for an unmapped address. */
bool place_matches(struct place_matcher *matcher, struct image *image, uint64_t elf_address);
