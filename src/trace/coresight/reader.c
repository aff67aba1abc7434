#include "trace/coresight/reader.h"

#include <string.h>

enum {
    KEPT_BEHIND = 16,       /* for stepping back to an A-sync */
    RELEASE_STEP = 1 << 22, /* a piece's own bytes are released by its caller; these are the ones beyond */
};

static const uint8_t async_packet[ETM_ASYNC_SIZE] = { [ETM_ASYNC_SIZE - 1] = 0x80 };

static uint8_t trace_id_at(struct etm_reader *reader, uint64_t offset)
{
    bool bounded = reader->known_id.run == reader->run.first && reader->known_id.offset <= offset;
    uint8_t id = bounded ? reader->known_id.id : TRACE_ID_NONE;
    for (uint64_t end = offset; end > (bounded ? reader->known_id.offset : 0); end -= FRAME_BYTES) {
        size_t size = FRAME_BYTES;
        if (frame_last_id(etm_run_bytes(&reader->run, end - FRAME_BYTES, &size), &id))
            break;
        if (end < offset && (offset - end) % RELEASE_STEP == 0)
            etm_run_release(&reader->run, end, end + RELEASE_STEP);
    }
    reader->known_id.run = reader->run.first;
    reader->known_id.offset = offset;
    return reader->known_id.id = id;
}

void etm_reader_start(struct etm_reader *reader, const struct trace_piece *piece)
{
    struct etm_run *run = &reader->run;
    *run = etm_run_around(piece->stream, piece->start.extent);
    bool framed = etm_run_is_framed(run);
    reader->run_offset = reader->stretch_offset = etm_run_offset(run, piece->stream, piece->start);
    reader->run_end = run->size - (framed ? run->size % FRAME_BYTES : 0);
    reader->piece_end = reader->released = MIN(reader->run_offset + piece->size, reader->run_end);
    reader->own_bytes = reader->run_offset < reader->piece_end ? UINT64_MAX : 0;
    reader->base = reader->used = reader->size = reader->stretch_position = 0;
    reader->at_barrier = false;
    reader->deformatter.wanted = (uint8_t)piece->source->trace_id;
    reader->deformatter.current = framed ? trace_id_at(reader, reader->run_offset) : TRACE_ID_NONE;
}

/* Each returns how many of the run's bytes it used. */
static size_t add_frames(struct etm_reader *reader, const uint8_t *frames, size_t size)
{
    uint8_t *out = reader->window + reader->size;
    size_t used = frames_unpack(&reader->deformatter, frames, size / FRAME_BYTES, &out) * FRAME_BYTES;
    reader->size = (size_t)(out - reader->window);
    return used;
}

static size_t add_frames_with_offsets(struct etm_reader *reader, const uint8_t *frames, size_t size)
{
    size_t used = 0;
    for (uint8_t places[FRAME_BYTES]; used < size && !frame_is_barrier(frames + used); used += FRAME_BYTES) {
        unsigned count =
            frame_unpack(&reader->deformatter, frames + used, reader->window + reader->size, places);
        for (unsigned i = 0; i < count; i++)
            reader->file_offsets[reader->size++] =
                etm_run_file_offset(&reader->run, reader->run_offset + used + places[i]);
    }
    return used;
}

static size_t add_unformatted(struct etm_reader *reader, const uint8_t *bytes, size_t size)
{
    memcpy(reader->window + reader->size, bytes, size);
    for (size_t i = 0; reader->file_offsets && i < size; i++)
        reader->file_offsets[reader->size + i] = etm_run_file_offset(&reader->run, reader->run_offset + i);
    reader->size += size;
    return size;
}

static void note_progress(struct etm_reader *reader)
{
    if (reader->run_offset == reader->piece_end)
        reader->own_bytes = reader->base + reader->size;
    if (reader->run_offset >= reader->released + RELEASE_STEP) {
        etm_run_release(&reader->run, reader->released, reader->run_offset);
        reader->released = reader->run_offset;
    }
}

/* Never reads across the piece's end, so that its position becomes known. */
static void read_stretch(struct etm_reader *reader)
{
    uint64_t end = reader->run_offset < reader->piece_end ? reader->piece_end : reader->run_end;
    size_t size = MIN(end - reader->run_offset, ETM_WINDOW - reader->size);
    const uint8_t *bytes = etm_run_bytes(&reader->run, reader->run_offset, &size);
    reader->stretch_position = reader->base + reader->size;
    reader->stretch_offset = reader->run_offset;
    size_t used = !etm_run_is_framed(&reader->run) ? add_unformatted(reader, bytes, size)
                  : reader->file_offsets           ? add_frames_with_offsets(reader, bytes, size)
                                                   : add_frames(reader, bytes, size);
    reader->at_barrier = used < size;
    reader->run_offset += used;
    note_progress(reader);
}

static void drop_from_window(struct etm_reader *reader, size_t count)
{
    reader->base += count;
    reader->used -= count;
    reader->size -= count;
    memmove(reader->window, reader->window + count, reader->size);
    if (reader->file_offsets)
        memmove(reader->file_offsets, reader->file_offsets + count,
                reader->size * sizeof *reader->file_offsets);
}

static bool has_more(const struct etm_reader *reader)
{
    return !reader->at_barrier && reader->run_offset < reader->run_end;
}

void etm_reader_refill(struct etm_reader *reader, size_t wanted)
{
    if (has_more(reader) && reader->used > KEPT_BEHIND)
        drop_from_window(reader, reader->used - KEPT_BEHIND);
    while (has_more(reader) && reader->size - reader->used < wanted)
        read_stretch(reader);
}

bool etm_reader_has_own_bytes(struct etm_reader *reader)
{
    while (!reader->size && reader->run_offset < reader->piece_end)
        if (!etm_reader_cross_barrier(reader))
            read_stretch(reader);
    return reader->size;
}

uint64_t etm_reader_file_offset(struct etm_reader *reader)
{
    if (reader->file_offsets && reader->used < reader->size)
        return reader->file_offsets[reader->used];
    uint64_t position = etm_reader_position(reader), offset = reader->stretch_offset;
    uint64_t stretch_bytes = reader->base + reader->size - reader->stretch_position;
    if (position < reader->stretch_position)
        offset -= MIN(offset, reader->stretch_position - position);
    else if (stretch_bytes)
        offset += (position - reader->stretch_position) * (reader->run_offset - offset) / stretch_bytes;
    return etm_run_file_offset(&reader->run, offset);
}

bool etm_reader_cross_barrier(struct etm_reader *reader)
{
    if (!reader->at_barrier)
        return false;
    reader->used = reader->size;
    drop_from_window(reader, reader->size);
    reader->at_barrier = false;
    reader->deformatter.current = TRACE_ID_NONE;
    reader->run_offset += FRAME_BYTES;
    note_progress(reader);
    return true;
}

bool etm_reader_seek_sync(struct etm_reader *reader, bool *skipped_trace)
{
    size_t size = etm_reader_fill(reader, ETM_ASYNC_SIZE);
    const uint8_t *bytes = etm_reader_bytes(reader);
    const uint8_t *sync = memmem(bytes, size, async_packet, sizeof async_packet);
    size_t skipped = sync                    ? (size_t)(sync - bytes)
                     : size < ETM_ASYNC_SIZE ? size
                                             : size - (ETM_ASYNC_SIZE - 1);
    for (size_t i = 0; i < skipped && !*skipped_trace; i++)
        *skipped_trace = bytes[i] && bytes[i] != ETM_IGNORE_HEADER;
    reader->used += skipped;
    return sync;
}

void etm_reader_leave_bad_packet(struct etm_reader *reader)
{
    size_t start = reader->used - MIN(reader->used, ETM_ASYNC_SIZE - 1);
    size_t end = MIN(reader->size, reader->used + ETM_ASYNC_SIZE - 1);
    const uint8_t *sync = memmem(reader->window + start, end - start, async_packet, sizeof async_packet);
    reader->used = sync ? (size_t)(sync - reader->window) : reader->used + 1;
}
