/* Reads the packets of a stream. Extents that continue one another form a run, within which a packet may be
 * split at any byte. A reader stops at the end of its run, and a copy of it looks ahead. */
#pragma once

#include "trace/decoder.h"
#include "trace/pt/packet.h"

enum { PT_PREFETCH_BYTES = 2048 };

struct pt_reader {
    const struct trace_extent *extent, *last_extent;
    size_t offset;   /* in the extent; at its end only when the run is */
    uint64_t passed; /* bytes since the reader was made */
    struct pt_parser parser;
};

/* For any extent but a stream's first. */
bool pt_extent_continues(const struct trace_extent *extent);

/* The stream has at least one extent. */
struct pt_reader pt_reader_at(const struct trace_stream *stream, struct stream_position position,
                              uint32_t errata);

/* Moves on only with PT_OK. */
enum pt_status pt_reader_next(struct pt_reader *reader, struct pt_packet *packet);
/* Moves on by `size` bytes, or to the end of the run. */
void pt_reader_skip(struct pt_reader *reader, uint64_t size);
/* From the end of a run to the start of the next; false if there is none. */
bool pt_reader_next_run(struct pt_reader *reader);

/* Moves to the next PSB that starts before `limit` bytes have passed. Without one, it is false and stops at
 * the limit or the end of the run. A payload can look like the start of a PSB, so of a longer stretch of the
 * pattern only the end is one. pt_reader_next() keeps to the same rule. */
bool pt_reader_find_psb(struct pt_reader *reader, uint64_t limit);

static inline const uint8_t *pt_reader_bytes(const struct pt_reader *reader)
{
    return reader->extent->data + reader->offset;
}

/* The number of bytes that are contiguous in memory. */
static inline size_t pt_reader_left(const struct pt_reader *reader)
{
    return reader->extent->size - reader->offset;
}

static inline uint64_t pt_reader_file_offset(const struct pt_reader *reader)
{
    return reader->extent->file_offset + reader->offset;
}
