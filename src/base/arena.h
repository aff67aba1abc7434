/* Allocations that never move and are freed together. Zeroed, an arena is empty. NULL means memory is out. */
#pragma once

#include "base/macros.h"

#include <stdarg.h>
#include <stddef.h>

struct arena {
    struct arena_chunk *newest;
};

/* Zeroed, and aligned for any type. */
void *arena_alloc(struct arena *arena, size_t size);
/* A copy of the bytes with a NUL after them. */
void *arena_copy(struct arena *arena, const void *bytes, size_t size);
char *arena_strdup(struct arena *arena, const char *text);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
char *arena_vprintf(struct arena *arena, const char *format, va_list arguments);
void arena_free(struct arena *arena);
