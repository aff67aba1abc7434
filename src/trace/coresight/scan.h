/* The fast path's view of the trace and the batch. It takes atoms and the addresses of A64 code. */
#pragma once

#include "trace/batch.h"
#include "trace/coresight/packet.h"

enum {
    HEADER_MATCH = 0x90, /* and the next two, for older entries of the history */
    HEADER_SHORT = 0x95,
    HEADER_LONG32 = 0x9a,
    HEADER_LONG64 = 0x9d,
};

struct scan {
    const uint8_t *next;
    const uint8_t *end; /* a packet that starts before it is whole, and FRAME_SLACK more bytes can be read */
    uint8_t *bits;
    uint32_t bit, bit_limit; /* a loop may pass a limit by one packet */
    struct trace_mark *mark, *mark_limit;
    uint64_t history[ETM_HISTORY];
};

void portable_scan(struct scan *scan);
