/* Wraps a journal's traces and events as perf would have. */
#pragma once

#include "record/description.h"
#include "record/journal.h"
#include "recording/perf_writer.h"

bool assemble(struct perf_writer *writer, const struct journal *journal,
              const struct trace_description *description, struct taken_error *err);
