/* Counting: exact ranges and edges from a recording's instruction trace, on all cores. */
#pragma once

#include "flow/counts.h"
#include "input/input.h"

#include <taken/profile.h>

/* For tests, which check the fast path against the plain one and one split against another. */
struct count_tuning {
    uint64_t piece_size; /* 0: the default */
    bool plain;          /* walk one branch at a time */
};

/* Adds the input's PT or CoreSight trace to `counts` and normalises them. Gaps are counted in their health
 * and described in the input's warnings. `tuning` may be NULL. */
bool flow_count(struct taken_input *input, const struct taken_profile_options *options,
                const struct count_tuning *tuning, struct counts *counts, struct taken_error *err);
