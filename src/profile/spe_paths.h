/* Paths through code, from SPE's samples of branches. */
#pragma once

#include "profile/profile.h"

/* Appends, by address, each sampled jump and the straight code before it, as if all of that had run as often
 * as the jump was sampled. With the part's edges, this gives the flow through hot loops. */
bool spe_path_instructions(struct image *image, const struct count_part *part,
                           instruction_list *instructions);
