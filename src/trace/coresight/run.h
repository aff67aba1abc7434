/* A run: the extents of a stream that follow each other with nothing missing, addressed as one string of
 * bytes. A sink restarts at each run, so frames align to it and no state outlives it. */
#pragma once

#include "trace/coresight/frames.h"
#include "trace/decoder.h"

struct etm_run {
    const struct trace_extent *first, *last;
    uint64_t size;
    const struct trace_extent *extent; /* the one last used */
    uint64_t extent_start;
    uint8_t straddling_frame[FRAME_BYTES];
};

/* The run that holds an extent. */
struct etm_run etm_run_around(const struct trace_stream *stream, size_t extent);

static inline bool etm_run_is_framed(const struct etm_run *run)
{
    return !(run->first->flags & EXTENT_UNFORMATTED);
}

uint64_t etm_run_offset(const struct etm_run *run, const struct trace_stream *stream,
                        struct stream_position position);
struct stream_position etm_run_position(struct etm_run *run, const struct trace_stream *stream,
                                        uint64_t offset);
uint64_t etm_run_file_offset(struct etm_run *run, uint64_t offset);

/* The bytes at `offset`, with *size cut to those that are contiguous and, in a framed run, to whole frames.
 * The run must hold a byte or a frame there. */
const uint8_t *etm_run_bytes(struct etm_run *run, uint64_t offset, size_t *size);

/* Drops bytes from resident memory. */
void etm_run_release(struct etm_run *run, uint64_t start, uint64_t end);
