/* The parts of `taken dump` that go source by source. Each is false when memory is out. */
#pragma once

#include "base/writer.h"
#include "input/input.h"

/* Adds to *skipped the bytes that could not be read as packets. */
bool dump_coresight_packets(const struct recording *recording, struct writer *writer, uint64_t *skipped);
bool dump_ranges(struct taken_input *input, struct writer *writer);
