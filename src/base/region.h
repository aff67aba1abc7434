/* Zeroed memory of a fixed greatest size that never moves, and costs only as far as it is used. It lies in
 * huge pages where the system has them, for tables that are read at random. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct region {
    uint8_t *bytes; /* aligned to a page */
    size_t used, size;
};

bool region_reserve(struct region *region, size_t size);
/* The next `size` bytes, or NULL when the region is full. */
void *region_take(struct region *region, size_t size);
void region_free(struct region *region);

/* Asks for huge pages for a large heap block, which then takes a fraction of the page faults to fill. */
void prefer_huge_pages(void *block, size_t size);

/* calloc() for a table that is read, in no order, before it is written. */
void *table_alloc(size_t count, size_t item_size);
