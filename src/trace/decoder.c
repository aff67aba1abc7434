#include "trace/decoder.h"

const struct trace_protocol *trace_protocol_of(const struct recording *recording)
{
    return recording->format == TRACE_PT ? &pt_protocol : NULL;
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
