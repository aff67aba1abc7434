#include "support/test.h"

#include "base/arena.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct arena paths;
static const char *scratch_folder;

uint64_t random_next(uint64_t *seed)
{
    uint64_t value = *seed += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

uint32_t random_below(uint64_t *seed, uint32_t bound)
{
    return (uint32_t)(random_next(seed) % bound);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_scratch_folder(void)
{
    nftw(scratch_folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_path(const char *name)
{
    if (!scratch_folder) {
        scratch_folder = mkdtemp(arena_printf(&paths, "%s/taken-test-XXXXXX", P_tmpdir));
        assert_non_null(scratch_folder);
        atexit(remove_scratch_folder);
    }
    return arena_printf(&paths, "%s/%s", scratch_folder, name);
}

const char *scratch_file(const char *name, const void *bytes, size_t size)
{
    const char *path = scratch_path(name);
    FILE *file = fopen(path, "wb");
    if (!file)
        abort();
    size_t written = size ? fwrite(bytes, 1, size, file) : 0;
    assert_int_equal(fclose(file), 0);
    assert_int_equal(written, size);
    return path;
}

const char *corpus_path(const char *name)
{
    const char *folder = getenv("TAKEN_CORPUS");
    if (!folder || access(folder, R_OK) != 0)
        skip();
    return arena_printf(&paths, "%s/%s", folder, name);
}
