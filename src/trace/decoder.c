#include "trace/decoder.h"

const struct trace_protocol *trace_protocol_of(const struct recording *recording)
{
    if (recording->format == TRACE_CORESIGHT)
        return &coresight_protocol;
    return recording->format == TRACE_PT ? &pt_protocol : NULL;
}

uint64_t alarms_first_after(const struct alarms *alarms, uint64_t time_ns)
{
    size_t low = 0, high = alarms->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (alarms->times_ns[middle] <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < alarms->count ? alarms->times_ns[low] : UINT64_MAX;
}

uint64_t next_alarm(const struct decode_options *options, uint64_t time_ns)
{
    uint64_t first = UINT64_MAX;
    for (size_t i = 0; i < ALARM_LISTS; i++) {
        uint64_t next = alarms_first_after(&options->alarms[i], time_ns);
        first = MIN(first, next);
    }
    return first;
}

void trace_piece_release(const struct trace_piece *piece)
{
    const struct trace_stream *stream = piece->stream;
    for (size_t i = piece->start.extent; i <= piece->end.extent && i < stream->extents.count; i++) {
        const struct trace_extent *extent = &stream->extents.items[i];
        size_t start = i == piece->start.extent ? piece->start.offset : 0;
        size_t end = i == piece->end.extent ? piece->end.offset : extent->size;
        if (start < end)
            file_release(extent->data + start, end - start);
    }
}

/* Beyond the file's size if the position lies in another mapping. */
static size_t offset_in(const struct mapped_file *file, const struct trace_stream *stream,
                        struct stream_position position)
{
    if (position.extent == stream->extents.count)
        position = (struct stream_position){ position.extent - 1, vec_last(&stream->extents)->size };
    return (uintptr_t)stream->extents.items[position.extent].data + position.offset - (uintptr_t)file->data;
}

void trace_pieces_release(const struct recording *recording, const struct trace_piece *pieces, size_t count)
{
    const struct mapped_file *file = &recording->file;
    size_t lowest = SIZE_MAX, highest = 0;
    for (const struct trace_piece *piece = pieces; piece < pieces + count; piece++) {
        size_t start = offset_in(file, piece->stream, piece->start);
        size_t end = offset_in(file, piece->stream, piece->end);
        if (start <= end && end <= file->size) {
            lowest = MIN(lowest, start);
            highest = MAX(highest, end);
        } else {
            trace_piece_release(piece);
        }
    }
    if (lowest < highest)
        file_release(file->data + lowest, highest - lowest);
}
