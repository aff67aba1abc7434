/* The symbols that simpleperf and hiperf store in a recording, so that it can be read without its binaries.
 * Both keep only the functions that were sampled. */
#pragma once

#include "recording/recording.h"

struct embedded_symbol {
    uint64_t address, size; /* an ELF address; for the kernel, a run-time one */
    const char *name;
};

struct embedded_file {
    const char *path;
    /* One place in its code: as an ELF address, and in the file or, for a module, in its memory. */
    uint64_t text_address, text_offset;
    struct build_id build_id;
    VEC(struct embedded_symbol) symbols;
};

/* Both write build IDs as text, which ends at the first character that is no hex digit. */
struct build_id build_id_of_hex(const char *text);

/* Fills recording->embedded from the feature sections. False when memory is out. */
bool embedded_files_read(struct recording *recording);
/* NULL if the recording has no table for this path. */
const struct embedded_file *embedded_file_of(const struct recording *recording, const char *path);
