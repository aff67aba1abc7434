#include "trace/pt/reader.h"

#include <string.h>

bool pt_extent_continues(const struct trace_extent *extent)
{
    return (extent->flags & (EXTENT_CONTINUES | EXTENT_LOSS_BEFORE)) == EXTENT_CONTINUES &&
           !(extent[-1].flags & EXTENT_LOSS_AFTER);
}

static bool run_goes_on(const struct pt_reader *reader)
{
    return reader->extent < reader->last_extent && pt_extent_continues(reader->extent + 1);
}

void pt_reader_skip(struct pt_reader *reader, uint64_t size)
{
    for (;; reader->extent++, reader->offset = 0) {
        size_t step = MIN(size, pt_reader_left(reader));
        reader->offset += step;
        reader->passed += step;
        size -= step;
        if (pt_reader_left(reader) || !run_goes_on(reader))
            return;
    }
}

struct pt_reader pt_reader_at(const struct trace_stream *stream, struct stream_position position,
                              uint32_t errata)
{
    struct pt_reader reader = {
        .extent = &stream->extents.items[position.extent],
        .last_extent = vec_last(&stream->extents),
        .offset = position.offset,
        .parser.errata = errata,
    };
    pt_reader_skip(&reader, 0);
    return reader;
}

bool pt_reader_next_run(struct pt_reader *reader)
{
    if (reader->extent == reader->last_extent)
        return false;
    reader->extent++;
    reader->offset = 0;
    pt_reader_skip(reader, 0);
    return true;
}

/* Copies up to `size` bytes from across extents, and returns how many there were. */
static size_t gather(struct pt_reader reader, uint8_t *bytes, size_t size)
{
    size_t gathered = 0;
    for (size_t step; (step = MIN(size - gathered, pt_reader_left(&reader))); gathered += step) {
        memcpy(bytes + gathered, pt_reader_bytes(&reader), step);
        pt_reader_skip(&reader, step);
    }
    return gathered;
}

static bool at_psb(const struct pt_reader *reader)
{
    uint8_t bytes[PT_PSB_SIZE + 2] = { 0 };
    gather(*reader, bytes, sizeof bytes);
    return !memcmp(bytes, pt_psb_bytes, PT_PSB_SIZE) && memcmp(bytes + PT_PSB_SIZE, pt_psb_bytes, 2) != 0;
}

enum pt_status pt_reader_next(struct pt_reader *reader, struct pt_packet *packet)
{
    uint8_t joined[PT_LONGEST_PACKET];
    size_t size = pt_reader_left(reader);
    bool contiguous = size >= sizeof joined;
    enum pt_status status =
        contiguous ? pt_packet_read(&reader->parser, pt_reader_bytes(reader), size, packet)
                   : pt_packet_read(&reader->parser, joined, gather(*reader, joined, sizeof joined), packet);
    if (status != PT_OK)
        return status;
    if (packet->kind == PT_PSB && !at_psb(reader))
        return PT_BAD;
    pt_reader_skip(reader, packet->size);
    return PT_OK;
}

/* Skips what is sure to hold the start of no PSB, within the extent and at most `room` bytes. */
static void skip_to_candidate(struct pt_reader *reader, uint64_t room)
{
    size_t left = pt_reader_left(reader);
    if (left < PT_PSB_SIZE)
        return;
    size_t starts = MIN(left - (PT_PSB_SIZE - 1), room);
    const uint8_t *bytes = pt_reader_bytes(reader);
    /* The search skips by what it reads, so it would wait for each line in turn. */
    for (size_t line = 0; line < MIN(starts, PT_PREFETCH_BYTES); line += HOST_CACHE_LINE)
        __builtin_prefetch(bytes + line);
    const uint8_t *found = memmem(bytes, starts + PT_PSB_SIZE - 1, pt_psb_bytes, PT_PSB_SIZE);
    pt_reader_skip(reader, found ? (size_t)(found - bytes) : starts);
}

bool pt_reader_find_psb(struct pt_reader *reader, uint64_t limit)
{
    reader->parser.item_size = 0;
    for (; reader->passed < limit && pt_reader_left(reader); pt_reader_skip(reader, 1)) {
        skip_to_candidate(reader, limit - reader->passed - 1);
        if (at_psb(reader))
            return true;
    }
    return false;
}
