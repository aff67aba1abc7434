#include "trace/pt/state.h"

#include "base/cpu.h"

static bool split_stream(const struct trace_stream *stream, uint64_t piece_size, piece_list *pieces)
{
    struct trace_piece piece = { .stream = stream, .cpu = stream->cpu };
    for (size_t i = 0; i < stream->extents.count; i++) {
        size_t size = stream->extents.items[i].size, offset = 0;
        while (size - offset > piece_size - piece.size) {
            offset += piece_size - piece.size;
            piece.size = piece_size;
            piece.end = (struct stream_position){ i, offset };
            if (!vec_push(pieces, piece))
                return false;
            piece.start = piece.end;
            piece.size = 0;
        }
        piece.size += size - offset;
        piece.end = (struct stream_position){ i, size };
    }
    return !stream->extents.count || vec_push(pieces, piece);
}

static bool split(const struct recording *recording, uint64_t piece_size, piece_list *pieces)
{
    vec_each(stream, &recording->streams)
        if (!split_stream(stream, MAX(piece_size, 1), pieces))
            return false;
    return true;
}

static bool has_cycles(const struct recording *recording)
{
    return recording->pt.cyc;
}

static struct trace_rules rules(const struct trace_piece *piece)
{
    (void)piece;
    return (struct trace_rules){ .atoms = false };
}

static struct trace_decoder *create(const struct recording *recording)
{
    struct pt_decoder *decoder = calloc(1, sizeof *decoder);
    if (decoder)
        decoder->recording = recording;
    return (struct trace_decoder *)decoder;
}

static void start(struct trace_decoder *handle, const struct trace_piece *piece,
                  const struct decode_options *options)
{
    struct pt_decoder *decoder = (struct pt_decoder *)handle;
    const struct recording *recording = decoder->recording;
    *decoder = (struct pt_decoder){
        .recording = recording,
        .options = *options,
        .fine_clock = options->timing == TIMING_FULL || options->side_events,
        .reader = pt_reader_at(piece->stream, piece->start, pt_errata_of(&recording->cpu)),
        .piece_size = piece->size,
        .clock = pt_clock_new(&recording->pt),
        .alarm_ns = UINT64_MAX,
    };
    decoder->wide = !decoder->fine_clock && cpu_has_avx512();
    pt_enter_piece(decoder, piece);
}

static bool has_room(const struct trace_batch *batch)
{
    return batch->mark_count < PT_MARK_LIMIT && batch->event_count < PT_EVENT_LIMIT;
}

static bool has_room_for_tnt(const struct trace_batch *batch)
{
    return batch->bit_count < PT_TNT_BIT_LIMIT && batch->mark_count < PT_TNT_MARK_LIMIT &&
           batch->event_count < PT_TNT_EVENT_LIMIT;
}

static const bool moves_clock[PT_KINDS] = {
    [PT_PSB] = true, [PT_TSC] = true, [PT_MTC] = true, [PT_CYC] = true
};

/* Takes one packet the general way. False if it must wait for the next batch. */
static bool step(struct pt_decoder *decoder)
{
    const struct pt_reader before = decoder->reader;
    struct pt_packet packet;
    enum pt_status status = pt_reader_next(&decoder->reader, &packet);
    if (status == PT_END && !decoder->flow.in_async) {
        decoder->phase = PT_AT_RUN_END;
        return true;
    }
    if (status != PT_OK) {
        pt_lose_sync(decoder, &before, status);
        return true;
    }
    if (packet.kind == PT_TNT && !has_room_for_tnt(decoder->batch)) {
        decoder->reader = before;
        return false;
    }
    if (moves_clock[packet.kind])
        pt_date_bits(decoder);
    if (packet.kind == PT_PSB) {
        decoder->reader = before;
        decoder->phase = PT_AT_PSB;
        return true;
    }
    decoder->packet_offset = pt_reader_file_offset(&before);
    pt_clock_take(&decoder->clock, &packet, &decoder->reader, decoder->fine_clock);
    if (pt_clock_rings(&decoder->clock))
        pt_check_alarm(decoder);
    if (!pt_take_packet(decoder, &packet))
        pt_lose_sync(decoder, &before, PT_BAD);
    return true;
}

static void scan(struct pt_decoder *decoder)
{
    uint32_t first_mark = decoder->batch->mark_count;
    pt_scan(decoder);
    pt_date_marks(decoder, first_mark);
    decoder->packet_offset = pt_reader_file_offset(&decoder->reader);
    if (pt_clock_rings(&decoder->clock))
        pt_check_alarm(decoder);
}

static void fill(struct pt_decoder *decoder)
{
    while (decoder->phase != PT_FINISHED && has_room(decoder->batch)) {
        if (decoder->phase != PT_IN_SYNC) {
            pt_synchronise(decoder);
            continue;
        }
        if (pt_flow_is_plain(&decoder->flow) && !decoder->reader.parser.item_size &&
            has_room_for_tnt(decoder->batch))
            scan(decoder);
        if (!step(decoder))
            break;
    }
    pt_date_bits(decoder);
}

static bool next(struct trace_decoder *handle, struct trace_batch *batch)
{
    struct pt_decoder *decoder = (struct pt_decoder *)handle;
    if (decoder->phase == PT_FINISHED)
        return false;
    batch->bit_count = batch->mark_count = batch->event_count = 0;
    batch->file_offset = pt_reader_file_offset(&decoder->reader);
    decoder->batch = batch;
    fill(decoder);
    batch->trace_bytes = MAX(decoder->reader.passed, decoder->batched) - decoder->batched;
    decoder->batched += batch->trace_bytes;
    return true;
}

static void destroy(struct trace_decoder *decoder)
{
    free(decoder);
}

const struct trace_protocol pt_protocol = {
    .split = split,
    .has_cycles = has_cycles,
    .rules = rules,
    .create = create,
    .start = start,
    .next = next,
    .destroy = destroy,
};
