/* Follows the call stack of every selected thread through the replay, on two clocks.
 *
 * Instructions are exact. Timestamps are sparse, so the time between two is shared among the instructions
 * that ran between them. Where tracing stopped in between, those are given at most the last pace that was
 * seen. */
#pragma once

#include "flow/call_stack.h"
#include "input/input.h"

/* The observer's own failures are taken for lack of memory, unless it has filled `err`. The stacks live until
 * this returns. `selection` may be NULL. */
bool calls_follow(struct taken_input *input, const struct taken_selection *selection,
                  struct functions *functions, const struct call_observer *observer, struct taken_error *err);
/* For an output that gives times: adds a warning if they come from an emulator. */
void calls_warn_of_invented_time(struct taken_input *input);
