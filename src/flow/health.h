/* Telling the user what was lost. */
#pragma once

#include "flow/counts.h"

/* Adds a warning for each cause of gaps. */
void health_warn(const struct trace_health *health, struct warnings *warnings);

/* The code of a cause's warning, such as "gap-overflow". */
const char *gap_code(enum gap_cause cause);
