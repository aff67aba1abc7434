/* Stands in for libFuzzer in the tests: gives a target the empty input, then each file named. */
#include "fuzz.h"

#include "base/file.h"

#include <stdlib.h>
#include <string.h>

/* The copy is there for ASan, which does not see a read past the end of a mapped file. */
static void replay(const uint8_t *data, size_t size)
{
    uint8_t *copy = calloc(size ? size : 1, 1);
    fuzz_require(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, data, size), size);
    free(copy);
}

int main(int argc, char **argv)
{
    replay((const uint8_t *)"", 0);
    for (int i = 1; i < argc; i++) {
        struct mapped_file file;
        struct taken_error err;
        fprintf(stderr, "%s\n", argv[i]);
        fuzz_require(file_map(&file, argv[i], &err));
        replay(file.data, file.size);
        file_unmap(&file);
    }
    return 0;
}
