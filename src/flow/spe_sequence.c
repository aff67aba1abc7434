#include "flow/spe_sequence.h"

enum { BATCH = 32 };

struct spe_cursor {
    struct spe_locator locator;
    size_t next_extent, position, count;
    struct spe_record records[BATCH];
    struct spe_reader reader;
};

/* False at the end of the stream. */
static bool advance(struct spe_cursor *cursor)
{
    const struct trace_stream *stream = cursor->locator.stream;
    if (++cursor->position < cursor->count)
        return true;
    cursor->position = 0;
    while (!(cursor->count = spe_reader_next(&cursor->reader, cursor->records, BATCH))) {
        while (cursor->next_extent < stream->extents.count && !spe_starts_piece(stream, cursor->next_extent))
            cursor->next_extent++;
        if (cursor->next_extent == stream->extents.count)
            return false;
        spe_reader_start(&cursor->reader, &cursor->locator.input->recording, stream, cursor->next_extent++);
    }
    return true;
}

static bool precedes(const struct spe_cursor *a, const struct spe_cursor *b)
{
    uint64_t a_ns = a->records[a->position].time_ns, b_ns = b->records[b->position].time_ns;
    return a_ns != b_ns ? a_ns < b_ns : a->locator.stream < b->locator.stream;
}

static void sink(struct spe_sequence *sequence, size_t parent)
{
    struct spe_cursor **heap = sequence->heap.items;
    for (size_t child; (child = 2 * parent + 1) < sequence->heap.count; parent = child) {
        child += child + 1 < sequence->heap.count && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], heap[parent]))
            return;
        struct spe_cursor *later = heap[parent];
        heap[parent] = heap[child];
        heap[child] = later;
    }
}

static void retire(struct spe_sequence *sequence, size_t index)
{
    spe_health_add(&sequence->health, &sequence->heap.items[index]->reader.health);
    free(sequence->heap.items[index]);
    sequence->heap.items[index] = sequence->heap.items[--sequence->heap.count];
}

bool spe_sequence_open(struct spe_sequence *sequence, struct taken_input *input,
                       const struct taken_selection *selection)
{
    *sequence = (struct spe_sequence){ .input = input };
    vec_each(stream, &input->recording.streams) {
        struct spe_cursor *cursor = calloc(1, sizeof *cursor);
        if (!cursor || !vec_push(&sequence->heap, cursor)) {
            free(cursor);
            return false;
        }
        cursor->locator = spe_locator_of(input, selection, stream);
        if (!advance(cursor))
            retire(sequence, sequence->heap.count - 1);
    }
    for (size_t parent = sequence->heap.count / 2; parent--;)
        sink(sequence, parent);
    return true;
}

static void drop_earliest(struct spe_sequence *sequence)
{
    if (!advance(sequence->heap.items[0]))
        retire(sequence, 0);
    sink(sequence, 0);
}

bool spe_sequence_next(struct spe_sequence *sequence)
{
    if (sequence->started && sequence->heap.count)
        drop_earliest(sequence);
    sequence->started = true;
    for (; sequence->heap.count; drop_earliest(sequence)) {
        struct spe_cursor *cursor = sequence->heap.items[0];
        sequence->record = &cursor->records[cursor->position];
        sequence->context = &cursor->locator.context;
        sequence->stream = cursor->locator.stream;
        if (!spe_locator_holds(&cursor->locator, sequence->record))
            spe_locator_move(&cursor->locator, sequence->record);
        if (sequence->context->selected)
            return true;
    }
    return false;
}

void spe_sequence_close(struct spe_sequence *sequence)
{
    while (sequence->heap.count)
        retire(sequence, sequence->heap.count - 1);
    vec_free(&sequence->heap);
    spe_health_warn(&sequence->health, &sequence->input->warnings);
}
