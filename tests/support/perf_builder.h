/* Builds a perf.data for a test in a few lines. Failures fail the test.
 *
 *     struct perf_builder builder;
 *     builder_start(&builder, "two.data", &(struct builder_setup){ .format = TRACE_PT, .per_cpu = true });
 *     builder_exec(&builder, 10, "app", 100);
 *     builder_mmap(&builder, 10, 0x400000, 0x1000, 0, path, 200);
 *     builder_switch(&builder, 0, 10, 10, 300);
 *     builder_trace(&builder, 0, bytes, size, 0, 400);
 *     const char *file = builder_finish(&builder);
 *
 * Anything else goes through `builder.writer`, with event 0. A hardware timestamp equals its time in ns. */
#pragma once

#include "recording/perf_writer.h"

enum {
    BUILDER_PT_CYC = 1 << 1,
    BUILDER_PT_MTC = 1 << 9,
    BUILDER_PT_TSC = 1 << 10,
    BUILDER_PT_NORETCOMP = 1 << 11,
    BUILDER_PT_MTC_PERIOD_SHIFT = 14,
    BUILDER_MAX_BUFFERS = 16,
};

struct builder_setup {
    enum trace_format format; /* TRACE_NONE: ordinary samples of cpu-clock */
    uint64_t config;          /* the trace event's; PT's branch bits are added */
    uint64_t sample_fields;   /* more PERF_SAMPLE_* bits */
    bool per_cpu, timeless, snapshot, pipe, kernel;
    const uint64_t *info; /* AUXTRACE_INFO words, instead of the usual: an ETMv4 of trace ID 0x10 on CPU 0 */
    size_t info_count;
    const char *cpu_id; /* instead of a Skylake server's or a Neoverse N1's */
};

struct perf_builder {
    struct perf_writer writer;
    const char *path;
    bool per_cpu;
    size_t buffer_count;
    struct {
        int32_t owner;
        uint64_t offset;
    } buffers[BUILDER_MAX_BUFFERS];
};

/* `name` is a scratch file's. */
void builder_start(struct perf_builder *builder, const char *name, const struct builder_setup *setup);
const char *builder_finish(struct perf_builder *builder);

void builder_exec(struct perf_builder *builder, int32_t pid, const char *comm, uint64_t time_ns);
/* A process if pid equals tid, else a thread of it. */
void builder_fork(struct perf_builder *builder, int32_t parent, int32_t pid, int32_t tid, uint64_t time_ns);
void builder_mmap(struct perf_builder *builder, int32_t pid, uint64_t start, uint64_t size,
                  uint64_t page_offset, const char *path, uint64_t time_ns);
void builder_switch(struct perf_builder *builder, int32_t cpu, int32_t pid, int32_t tid, uint64_t time_ns);
/* Appends to the buffer of `owner`, a CPU or else a thread that leads its process: an AUX record with these
 * PERF_AUX_FLAG_* bits, and its payload. */
void builder_trace(struct perf_builder *builder, int32_t owner, const void *bytes, size_t size,
                   uint64_t aux_flags, uint64_t time_ns);

/* A recording with its warnings. */
struct opened {
    struct recording recording;
    struct warnings warnings;
};

void opened_open(struct opened *opened, const char *path);
void opened_close(struct opened *opened);
/* How often warnings of this code were counted. */
uint64_t warning_count(const struct warnings *warnings, const char *code);
