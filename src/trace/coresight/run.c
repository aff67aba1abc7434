#include "trace/coresight/run.h"

struct etm_run etm_run_around(const struct trace_stream *stream, size_t extent)
{
    const struct trace_extent *first = &stream->extents.items[extent];
    while (first > stream->extents.items && first->flags & EXTENT_CONTINUES)
        first--;
    struct etm_run run = { .first = first, .last = first, .size = first->size, .extent = first };
    while (run.last < vec_last(&stream->extents) && run.last[1].flags & EXTENT_CONTINUES)
        run.size += (++run.last)->size;
    return run;
}

uint64_t etm_run_offset(const struct etm_run *run, const struct trace_stream *stream,
                        struct stream_position position)
{
    uint64_t offset = position.offset;
    for (const struct trace_extent *extent = run->first; extent < &stream->extents.items[position.extent];
         extent++)
        offset += extent->size;
    return offset;
}

/* Makes the extent that holds `offset` current, and returns the offset within it. */
static size_t seek(struct etm_run *run, uint64_t offset)
{
    while (offset < run->extent_start)
        run->extent_start -= (--run->extent)->size;
    while (run->extent < run->last && offset - run->extent_start >= run->extent->size)
        run->extent_start += (run->extent++)->size;
    return offset - run->extent_start;
}

struct stream_position etm_run_position(struct etm_run *run, const struct trace_stream *stream,
                                        uint64_t offset)
{
    size_t within = seek(run, offset);
    return (struct stream_position){ (size_t)(run->extent - stream->extents.items), within };
}

uint64_t etm_run_file_offset(struct etm_run *run, uint64_t offset)
{
    size_t within = seek(run, offset);
    return run->extent->file_offset + within;
}

const uint8_t *etm_run_bytes(struct etm_run *run, uint64_t offset, size_t *size)
{
    size_t within = seek(run, offset);
    *size = MIN(*size, run->extent->size - within);
    if (etm_run_is_framed(run))
        *size -= *size % FRAME_BYTES;
    if (*size)
        return run->extent->data + within;
    for (; *size < FRAME_BYTES; ++*size) {
        within = seek(run, offset + *size);
        run->straddling_frame[*size] = run->extent->data[within];
    }
    return run->straddling_frame;
}

void etm_run_release(struct etm_run *run, uint64_t start, uint64_t end)
{
    while (start < end) {
        size_t within = seek(run, start), size = MIN(end - start, run->extent->size - within);
        file_release(run->extent->data + within, size);
        start += size;
    }
}
