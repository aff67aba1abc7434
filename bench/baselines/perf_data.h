/* Just enough of perf.data for the baselines, which share no parser with taken: the one trace stream of an
 * emulated recording and its executable mappings. Any failure ends the program. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { MOST_MAPPINGS = 256 };

struct code_mapping {
    uint64_t start, size, file_offset;
    const char *path;
};

struct perf_data {
    uint8_t *trace;
    size_t trace_size;
    struct code_mapping mappings[MOST_MAPPINGS];
    size_t mapping_count;
};

/* Reads the file that the only argument names. */
void read_perf_data(int argc, char **argv, struct perf_data *recording);
const uint8_t *map_file(const char *path, size_t *size);
double cpu_seconds(void);
