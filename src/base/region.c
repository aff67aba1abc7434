#include "base/region.h"

#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20 };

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
    region->used += size;
    return region->bytes + region->used - size;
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
