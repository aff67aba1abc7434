/* Calls summed by function, in memory that follows the number of functions and not of stacks. */
#pragma once

#include "flow/calls.h"
#include "profile/breakdown.h"

enum { NO_CALLER = UINT32_MAX, DURATION_BUCKETS = 65 };

struct call_sum {
    uint32_t function, caller;
    uint64_t calls;
    struct moment total; /* with callees; a recursive call adds nothing to that of its caller */
    uint64_t self_instructions;
    uint32_t active; /* frames of it that are on the stack */
};

struct call_sum_table {
    VEC(struct call_sum) rows;
    struct map row_of; /* function and caller -> row, counted from 1 */
};

struct timed_call {
    uint64_t duration;
    struct moment start, end;
    struct thread_id thread;
    uint32_t function;
};

/* Of the calls that were seen from start to end. */
struct call_durations {
    uint64_t calls, total, incomplete;
    uint64_t buckets[DURATION_BUCKETS]; /* by the number of bits in the duration */
    VEC(struct timed_call) slowest;     /* slowest first, once finished */
    uint64_t threshold;                 /* a call must be slower to be listed */
};

struct call_sums {
    /* Set by the caller. */
    struct breakdown_filter filter;
    bool by_caller;
    size_t slowest_count; /* 0: keep no durations */

    bool timed; /* durations are in ns, and otherwise in instructions */
    struct functions functions;
    struct call_sum_table table; /* has rows for functions that the filter does not choose, too */
    struct call_durations durations;
    uint64_t instructions;
    VEC(uint8_t) verdicts;                /* by function: 0 until asked, then 1 + whether it is chosen */
    VEC(struct call_sum_table *) growing; /* what the stacks' `observed` point to */
};

/* Release the sums either way. */
bool call_sums_build(struct call_sums *sums, struct taken_input *input,
                     const struct taken_selection *selection, struct taken_error *err);
void call_sums_free(struct call_sums *sums);

static inline bool call_sums_chose(const struct call_sums *sums, uint32_t function)
{
    return sums->verdicts.items[function] > 1;
}
