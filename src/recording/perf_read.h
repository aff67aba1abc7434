#pragma once

#include "recording/recording.h"

/* Fills a recording from the perf.data in its `file`. `folder` is NULL unless that came from one. */
bool recording_read_perf(struct recording *recording, const char *folder, struct taken_error *err);
