#include "fuzz.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: does not hold: %s\n", file, line, condition);
    abort();
}

const char *fuzz_file(unsigned slot, const void *bytes, size_t size)
{
    static struct {
        int descriptor;
        char path[32];
    } files[FUZZ_FILES];
    fuzz_require(slot < FUZZ_FILES);
    if (!files[slot].path[0]) {
        files[slot].descriptor = memfd_create("fuzz", MFD_CLOEXEC);
        snprintf(files[slot].path, sizeof files[slot].path, "/proc/self/fd/%d", files[slot].descriptor);
    }
    fuzz_require(ftruncate(files[slot].descriptor, (off_t)size) == 0);
    fuzz_require(pwrite(files[slot].descriptor, bytes, size, 0) == (ssize_t)size);
    return files[slot].path;
}

FILE *fuzz_sink(void)
{
    static FILE *sink;
    if (!sink)
        sink = fopen("/dev/null", "w");
    fuzz_require(sink);
    return sink;
}
