#pragma once

#include <stddef.h>
#include <stdint.h>

/* How many workers to use for `jobs` jobs when the user asked for `requested`, where 0 means one for each
 * CPU. */
unsigned workers_for(uint32_t requested, size_t jobs);

/* Calls work(context, worker) once for each worker below `count`, at the same time where the system gives
 * threads, and returns when all have. Workers take their jobs from a counter in the context. */
void workers_run(unsigned count, void (*work)(void *context, unsigned worker), void *context);
