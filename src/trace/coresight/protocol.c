#include "trace/coresight/state.h"

#include "base/cpu.h"

static bool has_cycles(const struct recording *recording)
{
    vec_each(source, &recording->coresight)
        if (source->protocol != CORESIGHT_OTHER && etm_config_of(source).cycle_counts)
            return true;
    return false;
}

static struct trace_rules rules(const struct trace_piece *piece)
{
    struct etm_config config = etm_config_of(piece->source);
    return (struct trace_rules){ .atoms = true,
                                 .wait_takes_atom = config.wait_takes_atom,
                                 .return_stack = config.return_stack };
}

static struct trace_decoder *create(const struct recording *recording)
{
    struct etm_decoder *decoder = calloc(1, sizeof *decoder);
    if (!decoder)
        return NULL;
    decoder->recording = recording;
    decoder->reader.deformatter.wide = cpu_has_avx512();
    return (struct trace_decoder *)decoder;
}

static void start(struct trace_decoder *handle, const struct trace_piece *piece,
                  const struct decode_options *options)
{
    struct etm_decoder *decoder = (struct etm_decoder *)handle;
    struct etm_reader *reader = &decoder->reader;
    etm_reader_start(reader, piece);
    decoder->options = *options;
    decoder->parser = (struct etm_parser){ .config = etm_config_of(piece->source) };
    decoder->has_clock = decoder->parser.config.timestamps && piece->source->timestamps_convert &&
                         decoder->recording->clock.known;
    /* Without timestamps, the best time for choosing mappings is when the trace was handed over. */
    decoder->time_ns = reader->run.last->time_ns;
    decoder->alarm_ns = decoder->counted = decoder->cycles = 0;
    decoder->in_sync = false;
    decoder->flow = (struct etm_flow){ .isa = ISA_A64 };

    bool follows_loss = reader->run.first->flags & EXTENT_LOSS_BEFORE;
    etm_lose(decoder, follows_loss ? GAP_LOST_DATA : GAP_NO_SYNC);
    decoder->flow.gap.worth_telling = follows_loss;
    decoder->owner = !reader->run_offset;
    decoder->finished = !decoder->owner && !etm_reader_has_own_bytes(reader);
}

/* At a barrier or the end of the run. */
static void take_end_of_bytes(struct etm_decoder *decoder)
{
    struct etm_reader *reader = &decoder->reader;
    bool goes_on = etm_reader_cross_barrier(reader);
    if (goes_on ? decoder->in_sync : reader->run.last->flags & EXTENT_LOSS_AFTER)
        etm_lose(decoder, GAP_LOST_DATA);
    else if (!goes_on && reader->run_end < reader->run.size)
        etm_lose(decoder, GAP_TRUNCATED);
    decoder->in_sync = false;
    decoder->finished = !goes_on;
    if (!goes_on)
        etm_close_gap(decoder);
}

static void take_next_packet(struct etm_decoder *decoder, size_t available)
{
    struct etm_reader *reader = &decoder->reader;
    struct etm_packet packet;
    enum etm_status status = etm_parse(&decoder->parser, etm_reader_bytes(reader), available, &packet);
    if (status == ETM_OK) {
        if (packet.kind == ETM_ASYNC)
            decoder->sync_in_later_piece = etm_reader_is_past_piece(reader);
        reader->used += packet.size;
        if (!etm_take_packet(decoder, &packet))
            etm_lose(decoder, GAP_BAD_PACKET);
        return;
    }
    etm_lose(decoder, status == ETM_INVALID ? GAP_BAD_PACKET : GAP_TRUNCATED);
    etm_reader_leave_bad_packet(reader);
    decoder->in_sync = false;
}

/* Whether a piece that owns nothing has passed all that it could come to own. */
static bool has_nothing_to_own(const struct etm_decoder *decoder)
{
    return !decoder->owner && !decoder->has_trace_info &&
           (decoder->in_sync ? decoder->sync_in_later_piece : etm_reader_is_past_piece(&decoder->reader));
}

static void read_on(struct etm_decoder *decoder)
{
    struct etm_reader *reader = &decoder->reader;
    size_t available = etm_reader_fill(reader, ETM_LONGEST_PACKET);
    if (!available) {
        take_end_of_bytes(decoder);
    } else if (decoder->in_sync) {
        take_next_packet(decoder, available);
    } else {
        decoder->in_sync = etm_reader_seek_sync(reader, &decoder->flow.gap.worth_telling);
        decoder->sync_in_later_piece = etm_reader_is_past_piece(reader);
    }
    decoder->finished |= has_nothing_to_own(decoder);
}

static void step(struct etm_decoder *decoder)
{
    struct element element;
    if (speculation_release(&decoder->queue, &element)) {
        etm_take_element(decoder, &element);
    } else if (decoder->cycles) {
        if (!decoder->flow.in_gap)
            etm_emit_mark(decoder, MARK_TICK, 0, decoder->cycles);
        decoder->cycles = 0;
    } else {
        etm_scan(decoder);
        read_on(decoder);
    }
}

static bool has_room(const struct trace_batch *batch)
{
    return batch->bit_count < BATCH_BITS - ETM_STEP_BITS &&
           batch->mark_count < BATCH_MARKS - ETM_STEP_MARKS &&
           batch->event_count < BATCH_EVENTS - ETM_STEP_MARKS;
}

static bool next(struct trace_decoder *handle, struct trace_batch *batch)
{
    struct etm_decoder *decoder = (struct etm_decoder *)handle;
    if (decoder->finished)
        return false;
    decoder->batch = batch;
    batch->bit_count = batch->mark_count = batch->event_count = 0;
    batch->file_offset = etm_reader_file_offset(&decoder->reader);
    while (!decoder->finished && has_room(batch))
        step(decoder);
    etm_date_bits(decoder);
    uint64_t position = MAX(etm_reader_position(&decoder->reader), decoder->counted);
    batch->trace_bytes = position - decoder->counted;
    decoder->counted = position;
    return decoder->owner;
}

static void destroy(struct trace_decoder *decoder)
{
    free(decoder);
}

const struct trace_protocol coresight_protocol = {
    .split = etm_split,
    .has_cycles = has_cycles,
    .rules = rules,
    .create = create,
    .start = start,
    .next = next,
    .destroy = destroy,
};
