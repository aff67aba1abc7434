/* Binary search in arrays of structs that are sorted by a leading uint64_t, an address or a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* How many items have a key of at most `key`. */
static inline size_t count_up_to(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    while (count > 0) {
        size_t half = count / 2;
        uint64_t middle;
        memcpy(&middle, (const char *)items + (low + half) * item_size, sizeof middle);
        low += middle <= key ? count - half : 0;
        count = half;
    }
    return low;
}

#define vec_count_up_to(vec, key) count_up_to((vec)->items, (vec)->count, sizeof *(vec)->items, key)

/* In a history that is not empty, the entry in force at a time: the last for 0, the first before them all. */
static inline size_t history_index(const void *items, size_t count, size_t item_size, uint64_t time_ns)
{
    size_t begun = time_ns ? count_up_to(items, count, item_size, time_ns) : count;
    return begun ? begun - 1 : 0;
}

#define vec_at_time(vec, time_ns)                                                                            \
    (&(vec)->items[history_index((vec)->items, (vec)->count, sizeof *(vec)->items, time_ns)])
