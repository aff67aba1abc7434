/* simpleperf's branch lists as an input: a file of either form, or the list that it can store in a perf.data.
 */
#pragma once

#include "flow/atom_runs.h"
#include "profile/profile.h"

/* Whether a list stands in for the trace. */
bool recording_has_branch_list(const struct recording *recording);

/* Follows each run of atoms through its binary, and adds what ran to the profile. */
bool profile_add_branch_list(struct taken_profile *profile, struct taken_error *err);

/* The runs themselves, which takes no binary. Fills a zeroed `runs`, to be freed either way. */
bool branch_list_read_runs(struct taken_input *input, const struct taken_selection *selection,
                           struct atom_runs *runs, struct taken_error *err);
