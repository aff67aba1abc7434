/* simpleperf's branch lists as an input: a file of either form, or the list that it can store in a perf.data.
 */
#pragma once

#include "profile/profile.h"

bool recording_has_branch_list(const struct recording *recording);

/* Follows each run of atoms through its binary, and adds what ran to the profile. */
bool profile_add_branch_list(struct taken_profile *profile, struct taken_error *err);
