/* Code that a process makes while it runs. */
#pragma once

#include "program/image_internal.h"

/* A jitdump file. Run-time addresses get reused, so a function's ELF address is its offset in the file. */
extern const struct image_kind jitdump_image;
/* Anonymous executable memory, at its run-time addresses. Its path is that of the perf map that may name it.
 */
extern const struct image_kind anonymous_image;

/* From `time_ns` on, code of the jitdump is at `start`. */
struct jit_load {
    uint64_t time_ns;
    uint64_t start, size, file_offset;
    struct image *image;
    int32_t pid;
};

typedef VEC(struct jit_load) jit_load_list;

bool is_jitdump_name(const char *path);
bool is_perf_map_name(const char *path);
/* Whether a mapping's name means that no file is behind it. */
bool is_anonymous_name(const char *path);

/* Appends the loads and moves of the jitdump that `announcement` mapped. False when memory is out. */
bool jitdump_loads(struct image *image, const struct sideband *announcement, jit_load_list *loads);
