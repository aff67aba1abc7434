/* What a recording says of an ELF file: its build ID and where its code is. */
#pragma once

#include "recording/recording.h"

struct code_segment {
    uint64_t file_offset, vaddr, size;
};

struct code_file {
    const char *path;
    bool readable;
    struct build_id build_id;
    VEC(struct code_segment) segments; /* the executable ones */
};

/* Reads `file->path`. False only when memory is out. */
bool code_file_read(struct code_file *file);
/* The ELF address of a byte; in a file that is not ELF, its offset. */
uint64_t code_file_vaddr(const struct code_file *file, uint64_t file_offset);
