/* Samples made from a trace, as `perf script` prints them and `perf inject` writes them. */
#ifndef TAKEN_SCRIPT_H
#define TAKEN_SCRIPT_H

#include <taken/replay.h>

enum taken_time_base {
    TAKEN_TIME_ABSOLUTE,
    TAKEN_TIME_FROM_FIRST,    /* sample */
    TAKEN_TIME_FROM_PREVIOUS, /* sample */
};

enum taken_script_flag {
    TAKEN_SCRIPT_NO_TRACE = 1 << 0, /* ordinary samples only */
    TAKEN_SCRIPT_NANOSECONDS = 1 << 1,
    TAKEN_SCRIPT_NO_CHAINS = 1 << 2,
    TAKEN_SCRIPT_MAPPINGS = 1 << 3, /* a line for each mapping */
    TAKEN_SCRIPT_FULL_SOURCE_PATHS = 1 << 4,
    TAKEN_SCRIPT_LINKAGE_NAMES = 1 << 5,
    TAKEN_SCRIPT_INTEL_SYNTAX = 1 << 6,
    TAKEN_SCRIPT_PADDED_BINARIES = 1 << 7, /* as in perf's --call-trace */
};

struct taken_script_options {
    size_t size;
    struct taken_selection selection;
    struct taken_filter filter; /* its branch flags take the place of the letters c and r */
    const char *itrace;         /* perf's letters; NULL: perf's default */
    const char *const *fields;  /* each as after perf's -F, applied in order */
    size_t field_count;
    uint64_t flags;           /* enum taken_script_flag */
    uint64_t longest_chain;   /* 0: 127 */
    enum taken_format format; /* JSON has one object on each line */
    enum taken_time_base time_base;
};

/* Prints the samples in the order of time. If the reader of `stream` goes away, fails with TAKEN_STOPPED. */
TAKEN_API bool taken_script(struct taken_input *input, const struct taken_script_options *options,
                            FILE *stream, struct taken_error *err);

struct taken_inject_options {
    size_t size;
    struct taken_selection selection;
    struct taken_filter filter;
    const char *itrace;               /* perf's letters; NULL: perf's default */
    uint32_t strip;                   /* leave out ordinary samples */
    uint32_t without_interrupt_edges; /* in branch stacks; starts and ends of tracing count as such */
};

/* Writes a perf.data that has samples in place of the trace, whole or not at all. "-" is standard output. */
TAKEN_API bool taken_inject(struct taken_input *input, const struct taken_inject_options *options,
                            const char *path, struct taken_error *err);

#endif
