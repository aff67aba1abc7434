/* A profile: how often each instruction ran and each branch was taken, by binary and ELF address. */
#ifndef TAKEN_PROFILE_H
#define TAKEN_PROFILE_H

#include <taken/input.h>

struct taken_profile;

/* Which part of a recording to use. An empty list lets everything through. */
struct taken_selection {
    const int32_t *pids;
    size_t pid_count;
    const int32_t *tids;
    size_t tid_count;
    const int32_t *cpus;
    size_t cpu_count;
    uint64_t from_ns;  /* on the recording's clock */
    uint64_t until_ns; /* exclusive; 0: to the end */
};

struct taken_profile_options {
    size_t size;
    struct taken_selection selection;
    uint32_t by_thread;       /* keep each thread's counts apart */
    uint32_t without_returns; /* leave out the edges of returns, which is faster */
};

/* Decodes the input, or loads it if it is a stored profile. Lost trace is no failure: it is counted, and
 * reported in the input's warnings. Release with taken_profile_free(). */
TAKEN_API struct taken_profile *taken_profile_build(struct taken_input *input,
                                                    const struct taken_profile_options *options,
                                                    struct taken_error *err);
TAKEN_API void taken_profile_free(struct taken_profile *profile);

#endif
