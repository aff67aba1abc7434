/* A program made straight from sideband, without a recording's file. Add events in time order, then open it.
 */
#pragma once

#include "program/program.h"
#include "support/elf_builder.h"
#include "support/perf_builder.h"
#include "support/test.h"

/* Zeroed, it is a PT recording with no sideband. */
struct scene {
    struct recording recording;
    struct taken_input_options options;
    struct warnings warnings;
    struct program *program;
};

/* Each returns the event, which holds until the next is added. */
struct sideband *scene_add(struct scene *scene, struct sideband event);
struct sideband *scene_mmap(struct scene *scene, int32_t pid, uint64_t time_ns, uint64_t start, uint64_t size,
                            uint64_t page_offset, const char *path);

bool scene_try_open(struct scene *scene, struct taken_error *err);
void scene_open(struct scene *scene);
void scene_close(struct scene *scene);

/* The byte of code at a run-time address, or -1. */
int scene_byte(struct scene *scene, int32_t pid, uint64_t address, uint64_t time_ns);
/* The function at a run-time address, or "". */
const char *scene_function(struct scene *scene, int32_t pid, uint64_t address, uint64_t time_ns);

/* Runs a shell command in the scratch folder, which must succeed. The caller frees its output. */
char *shell_output(const char *format, ...) PRINTF_LIKE(1);
#define shell(...) free(shell_output(__VA_ARGS__))
