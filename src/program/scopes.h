/* Which function or inlined call each address belongs to. */
#pragma once

#include "base/vec.h"

#include <elfutils/libdw.h>
#include <stdint.h>

#define NO_OWNER UINT32_MAX

/* Addresses that a unit or a scope says are its own. */
struct claim {
    uint64_t start, end;
    uint32_t owner;
};

/* From `address` up to the next, code belongs to `owner`. */
struct boundary {
    uint64_t address;
    uint32_t owner;
};

typedef VEC(struct claim) claim_list;
typedef VEC(struct boundary) boundary_list;

/* A function, or a call that was inlined into `parent`. */
struct scope {
    Dwarf_Die die;
    uint32_t parent; /* an earlier scope, or NO_OWNER */
    bool described;  /* the fields below have been read */
    uint32_t function_line, call_file, call_line, call_discriminator;
    const char *function;
};

struct scopes {
    VEC(struct scope) list;
    boundary_list boundaries;
};

/* Those below that return bool are false when memory is out. */

/* Appends the ranges of a DIE, but not those that the linker dropped and left below `lowest_code`. */
bool claims_add(claim_list *claims, Dwarf_Die *die, uint32_t owner, uint64_t lowest_code);
/* Where claims overlap, the one that starts later wins, and then the one that was added later. */
bool claims_flatten(const claim_list *claims, boundary_list *boundaries);
uint32_t owner_at(const boundary_list *boundaries, uint64_t address);

bool scopes_read(struct scopes *scopes, Dwarf_Die *unit, uint64_t lowest_code);
const struct scope *scopes_describe(struct scopes *scopes, uint32_t index);
void scopes_free(struct scopes *scopes);
