/* The function that holds an address, whether or not it has a name. A stripped binary keeps its unwind table,
 * and that still says where each function starts and ends. */
#pragma once

#include "program/image.h"

/* Stands for addresses that no recorded mapping holds. */
#define UNKNOWN_NAME "[unknown]"

struct routine {
    uint64_t address, size;
    const struct symbol *symbol; /* NULL if it has none */
    bool is_function;            /* false for a stretch of which nothing is known */
};

/* What is known of one image's functions. It holds nothing to free. */
struct routines {
    struct image *image;
    const struct symbol *symbols;
    size_t symbol_count;
    const uint8_t *unwind_entries;
    size_t unwind_count;
    uint64_t unwind_address;
};

struct routines routines_of(struct image *image);
/* Always holds `address`, unless that is the very last one. */
struct routine routine_at(const struct routines *routines, uint64_t address);
/* The address of the last FDE whose code starts at or before `address`; 0 if there is none. */
uint64_t routines_fde(const struct routines *routines, uint64_t address);

static inline bool routine_holds(const struct routine *routine, uint64_t address)
{
    return address - routine->address < routine->size;
}

/* The symbol, demangled; else BINARY+0xADDRESS; else UNKNOWN_NAME. */
const char *routine_name(const struct routine *routine, const struct image *image, struct arena *arena);
