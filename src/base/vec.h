/* A growable array of any type. Zeroed, it is empty. Growth moves the items, and is false when memory is out.
 * The macros evaluate `vec` more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                                                                                            \
    struct {                                                                                                 \
        type *items;                                                                                         \
        size_t count, capacity;                                                                              \
    }

/* Returns the items, moved if need be. *capacity stays as it was on failure. */
void *vec_grow(void *items, size_t *capacity, size_t count, size_t more, size_t item_size);

/* Makes room for `more` items after the present ones. */
#define vec_reserve(vec, more)                                                                               \
    ((vec)->capacity - (vec)->count >= (more) ||                                                             \
     ((vec)->items = vec_grow((vec)->items, &(vec)->capacity, (vec)->count, more, sizeof *(vec)->items),     \
      (vec)->items && (vec)->capacity - (vec)->count >= (more)))

#define vec_push(vec, ...)                                                                                   \
    (vec_reserve(vec, 1) && ((vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))
#define vec_append(vec, more_items, more)                                                                    \
    (!(more) || (vec_reserve(vec, more) &&                                                                   \
                 (memcpy((vec)->items + (vec)->count, more_items, (more) * sizeof *(vec)->items),            \
                  (vec)->count += (more))))
/* Adds zeroed items until there is one at `index`. */
#define vec_cover(vec, index)                                                                                \
    ((index) < (vec)->count ||                                                                               \
     (vec_reserve(vec, (size_t)(index) + 1 - (vec)->count) &&                                                \
      (memset((vec)->items + (vec)->count, 0, ((size_t)(index) + 1 - (vec)->count) * sizeof *(vec)->items),  \
       (vec)->count = (size_t)(index) + 1)))
#define vec_last(vec) (&(vec)->items[(vec)->count - 1])
#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

#define vec_sort(vec, compare)                                                                               \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* Declares `item` as a pointer to each item in turn. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define vec_each(item, vec)                                                                                  \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */
