#pragma once

#include "base/writer.h"
#include "profile/call_sums.h"

/* A histogram of the chosen functions' calls, and a list of the slowest. False when memory is out. */
bool write_durations(const struct call_sums *sums, enum taken_format format, bool colour,
                     struct writer *writer);
