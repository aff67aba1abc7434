#include "base/region.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096, HUGE_PAGE = 2 << 20 };

/* A fresh page that is read before it is written faults twice, and the second fault interrupts every thread.
 */
static void *write_pages(void *zeros, size_t size)
{
    for (size_t offset = 0; offset < size; offset += SMALLEST_PAGE)
        ((volatile uint8_t *)zeros)[offset] = 0;
    if (size)
        ((volatile uint8_t *)zeros)[size - 1] = 0;
    return zeros;
}

bool region_reserve(struct region *region, size_t size)
{
    void *bytes =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, size, MADV_HUGEPAGE);
    *region = (struct region){ .bytes = bytes, .size = size };
    return true;
}

void *region_take(struct region *region, size_t size)
{
    if (size > region->size - region->used)
        return NULL;
    uint8_t *bytes = region->bytes + region->used;
    region->used += size;
    return write_pages(bytes, size);
}

void region_free(struct region *region)
{
    if (region->bytes)
        munmap(region->bytes, region->size);
    *region = (struct region){ 0 };
}

void prefer_huge_pages(void *block, size_t size)
{
    size_t into_page = (uintptr_t)block % (size_t)getpagesize();
    if (block && size >= HUGE_PAGE)
        madvise((char *)block - into_page, size + into_page, MADV_HUGEPAGE);
}

void *table_alloc(size_t count, size_t item_size)
{
    void *table = calloc(count, item_size);
    prefer_huge_pages(table, count * item_size);
    return table ? write_pages(table, count * item_size) : NULL;
}
