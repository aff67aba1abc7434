/* Following the scheduler through kernel trace whose clock is too coarse for the switch records.
 *
 * Without MTC or CYC packets, as on Broadwell, time moves only at a PSB, long after a new thread has reached
 * user space. But each run of the kernel's __switch_to is the CPU's next switch, so that moves the walker's
 * time. */
#pragma once

#include "flow/walker.h"

/* Where __switch_to is, if the recording needs it and has the kernel's symbols. */
struct image_address task_switch_find(const struct recording *recording, struct program *program);

/* The walker has just entered it. */
void task_switch_pass(struct walker *walker);
