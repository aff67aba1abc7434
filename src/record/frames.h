/* The CoreSight formatter, for one source. */
#pragma once

#include "base/file.h"

/* Wraps bytes in frames, in a temporary file. Release with file_unmap(). */
bool frames_wrap(struct mapped_file *frames, const uint8_t *bytes, size_t size, uint8_t trace_id,
                 struct taken_error *err);
