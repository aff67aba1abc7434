/* All cores' dumps share one address space, so two that differ at one address cannot both be right. */
#include "recording/snapshot_device.h"

#include "base/error.h"

#include <inttypes.h>

static const struct warning_kind dumps_differ = {
    "snapshot-dumps-differ", "decode one buffer with --buffer, or take the wrong dump out of its core's file",
    true
};

static uint64_t end_of(const struct sideband *dump)
{
    return dump->mmap.start + dump->mmap.size;
}

static int compare_starts(const void *left, const void *right)
{
    const struct sideband *a = left, *b = right;
    return COMPARE(a->mmap.start, b->mmap.start);
}

/* `later` starts within `earlier`. A file that cannot be read is reported when its code is wanted. */
static bool differ(const struct sideband *earlier, const struct sideband *later)
{
    uint64_t offset = earlier->mmap.page_offset + (later->mmap.start - earlier->mmap.start);
    uint64_t size = MIN(end_of(earlier), end_of(later)) - later->mmap.start;
    if (offset == later->mmap.page_offset && !strcmp(earlier->mmap.path, later->mmap.path))
        return false;
    struct mapped_file a = { 0 }, b = { 0 };
    struct taken_error ignored;
    bool different = file_map(&a, earlier->mmap.path, &ignored) && file_map(&b, later->mmap.path, &ignored) &&
                     offset + size <= a.size && later->mmap.page_offset + size <= b.size &&
                     memcmp(a.data + offset, b.data + later->mmap.page_offset, size) != 0;
    file_unmap(&a);
    file_unmap(&b);
    return different;
}

bool snapshot_check_dumps(const struct recording *recording, struct taken_error *err)
{
    VEC(struct sideband) dumps = { 0 };
    if (!vec_append(&dumps, recording->sideband.items, recording->sideband.count))
        return fail_no_memory(err);
    vec_sort(&dumps, compare_starts);
    const struct sideband *furthest = NULL;
    vec_each(dump, &dumps) {
        if (furthest && dump->mmap.start < end_of(furthest) && differ(furthest, dump))
            warnings_add(recording->warnings, &dumps_differ, 1,
                         "the memory dumps %s and %s overlap from 0x%" PRIx64
                         " and differ; only one is used there, for every core",
                         furthest->mmap.path, dump->mmap.path, dump->mmap.start);
        if (!furthest || end_of(dump) > end_of(furthest))
            furthest = dump;
    }
    vec_free(&dumps);
    return true;
}
