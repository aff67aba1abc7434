/* Numbers for strings, from 0 in the order they are first seen. Zeroed, it is empty. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

struct names {
    VEC(const char *) list;
    struct map position_of_text;
    struct arena arena;
};

/* False when memory is out. */
bool names_add(struct names *names, const char *text, uint32_t *number);
void names_free(struct names *names);
