/* A snapshot's INI files, its trace and its code, through to counts and ranges. The input is the files in the
 * order below, with a separator between them. */
#include "fuzz.h"

#include "base/macros.h"

#include <stdlib.h>
#include <string.h>
#include <taken/taken.h>
#include <unistd.h>

#define SEPARATOR "\n====\n"

static const char *const names[] = { "snapshot.ini", "trace.ini", "core.ini",
                                     "source.ini",   "trace.bin", "code.bin" };
static char folder[] = P_tmpdir "/taken-fuzz-XXXXXX";

static const char *path_of(const char *name)
{
    static char path[sizeof folder + 32];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

static void remove_folder(void)
{
    for (size_t i = 0; i < LENGTH_OF(names); i++)
        unlink(path_of(names[i]));
    rmdir(folder);
}

static void write_files(const uint8_t *data, size_t size)
{
    static bool made;
    if (!made)
        fuzz_require(mkdtemp(folder) && !atexit(remove_folder));
    made = true;
    for (size_t i = 0; i < LENGTH_OF(names); i++) {
        const uint8_t *end = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
        size_t length = end ? (size_t)(end - data) : size, used = end ? length + strlen(SEPARATOR) : size;
        unlink(path_of(names[i]));
        FILE *file = fopen(path_of(names[i]), "wb");
        fuzz_require(file);
        fwrite(data, 1, length, file);
        fclose(file);
        data += used;
        size -= used;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    write_files(data, size);
    struct taken_error err;
    struct taken_input *input = taken_input_open(folder, NULL, &err);
    if (!input)
        return 0;
    taken_profile_free(taken_profile_build(input, NULL, &err));
    taken_dump(input, &(struct taken_dump_options){ sizeof(struct taken_dump_options), TAKEN_DUMP_RANGES },
               fuzz_sink(), &err);
    taken_export(input,
                 &(struct taken_export_options){ .size = sizeof(struct taken_export_options),
                                                 .format = "branch-list" },
                 "/dev/null", &err);
    taken_input_close(input);
    return 0;
}
