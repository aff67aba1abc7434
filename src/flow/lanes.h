/* The fast path of counting, for one worker.
 *
 * Using a step is a chain of dependent loads, and which step comes next is as hard to predict as the traced
 * program. So a step is taken without a branch, and several pieces are walked in turn, one step each, to fill
 * the waits. */
#pragma once

#include "flow/tally.h"
#include "flow/walker.h"

#include <taken/profile.h>

struct lane_options {
    const struct walk_setup *setup;
    const struct taken_profile_options *profile;
    size_t table_memory;
    bool plain;
    /* The next piece for this worker, or NULL. `finished`, unless NULL, is one that it is done with. */
    const struct trace_piece *(*next_piece)(void *context, const struct trace_piece *finished);
    void *context;
};

/* What one worker found. Cycles are as in flow/tally.h. */
struct lane_result {
    struct counts counts;
    struct map cycles_by_thread;
};

/* Counts pieces until there are no more. False when memory is out; the result is to be freed either way. */
bool lanes_count(const struct lane_options *options, struct lane_result *result);
