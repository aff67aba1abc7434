/* The two inner loops, 64 bytes at a time, only if cpu_has_avx512(). Each leaves what it does not take
 * to the portable loop that follows it. */
#pragma once

#include "trace/coresight/scan.h"

/* Appends the data of frames that belong wholly to the current source, `id`. Returns how many it took. */
size_t wide_unpack(uint8_t id, const uint8_t *frames, size_t count, uint8_t **out);

void wide_scan(struct scan *scan);
