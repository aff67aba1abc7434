/* Kernel code that text pokes change.
 *
 * Memory is cut into small cells. A cell that is ever poked is a mapping of its own from the start, so the
 * code around it is decoded once, and each poke makes a new version of that cell alone. */
#pragma once

#include "program/spaces.h"

/* Zeroed, it is empty. Those below that return bool are false when memory is out. */
struct patches {
    VEC(uint64_t) cells; /* the starts of those that are poked, in order */
    VEC(struct patch *) list;
    struct arena arena;
};

bool patches_plan(struct patches *patches, const struct recording *recording);
/* Maps kernel code, with the cells that will be poked set apart. */
bool patches_map(struct patches *patches, struct spaces *spaces, uint64_t time_ns,
                 struct placement placement);
bool patches_poke(struct spaces *spaces, const struct sideband *poke);
void patches_free(struct patches *patches);

/* The code of a placement that has a patch. Sets all but the id. */
struct code patch_code(const struct placement *placement);
