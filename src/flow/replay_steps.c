/* The replay's fast path: one leg for each memoised step. */
#include "flow/replay_scribe.h"

#include "base/cursor.h"

enum { LEGS_AT_ONCE = 1 << 12, USES_BETWEEN_NOTES = 256 };

/* The replay counts no cycles, so a step has room there for its stride. */
static const struct stride *stride_of(const struct step *step)
{
    return (const struct stride *)step->cycles;
}

static struct step *prepare(struct scribe *scribe, uint32_t block, uint64_t bits, uint32_t available)
{
    uint32_t id = steps_prepare(&scribe->steps, block, bits, available);
    if (!steps_cover_graph(&scribe->steps) || id == STEP_NONE)
        return NULL;
    struct step *step = steps_at(&scribe->steps, id);
    const uint32_t *path = scribe->steps.paths.items + step->path;
    if (path[PATH_LENGTH] && !step->cycles)
        step->cycles = (uintptr_t)strides_make(&scribe->strides, &scribe->atlas.graph, path + PATH_MOVES,
                                               path[PATH_LENGTH]);
    return step->cycles ? step : NULL;
}

/* Where the walker is, kept in registers. */
struct position {
    uint32_t block, bit, mark;
    uint32_t *top;
    uint64_t bias;
};

/* Moves past the step and fills in where it led, unless that takes the plain walker. */
static ALWAYS_INLINE bool take_step(struct scribe *scribe, struct position *at, const struct step *step,
                                    struct leg *leg)
{
    struct walker *walker = scribe->walker;
    uint32_t *top = at->top + step->growth;
    if (UNLIKELY(top < walker->stack))
        return false;
    memcpy(at->top + 1, step->stack, sizeof step->stack);
    uint32_t next = top[1];
    if (step->flags & STEP_TAKES_TARGET) {
        const struct trace_mark *mark = &walker->batch.marks[at->mark];
        if (UNLIKELY(mark->kind != MARK_TARGET || mark->bit != at->bit + step->bits))
            return false;
        next = space_block(&walker->space, mark->value, walker->isa);
        if (UNLIKELY(next >= scribe->steps.tables.count) && !steps_cover_graph(&scribe->steps))
            return false;
        leg->to = mark->value;
        at->bias = mark->value - walker_block(walker, next)->address;
        at->mark++;
    } else if (leg->last_flags & HOP_INDIRECT && leg->last_flags & TAKEN_BRANCH_ANY) {
        leg->to = space_address(&walker->space, next);
        at->bias = leg->to - walker_block(walker, next)->address;
    }
    at->top = top;
    at->block = next;
    at->bit += step->bits;
    return true;
}

/* Takes steps until the next mark is passed or reached. False if the plain walker is needed first. */
static ALWAYS_INLINE bool steps_to_mark(struct scribe *scribe, struct position *at, uint16_t extra_flags)
{
    const struct trace_batch *batch = &scribe->walker->batch;
    const struct trace_mark *mark = &batch->marks[at->mark];
    struct leg *legs = scribe->path->legs.items, *leg = legs + scribe->path->legs.count;
    const struct leg *full = legs + scribe->path->legs.capacity;
    bool moved = true;
    while (mark == &batch->marks[at->mark] && (at->bit < mark->bit || mark->kind == MARK_TARGET)) {
        uint64_t bits = load_u64(batch->bits + at->bit / 8) >> at->bit % 8;
        uint32_t available = mark->bit - at->bit;
        struct step *step = steps_at(&scribe->steps, *steps_slot(&scribe->steps, at->block, bits, available));
        moved = leg < full && (LIKELY(step->cycles) || (step = prepare(scribe, at->block, bits, available)));
        if (UNLIKELY(!moved))
            break;
        const struct stride *stride = stride_of(step);
        *leg = (struct leg){ stride,
                             at->bias,
                             stride->next_address + at->bias,
                             stride->instructions,
                             stride->flags | extra_flags,
                             stride->last_flags | extra_flags };
        moved = take_step(scribe, at, step, leg);
        if (UNLIKELY(!moved))
            break;
        leg++;
        if (UNLIKELY(++step->uses % USES_BETWEEN_NOTES == 0))
            steps_note_use(&scribe->steps, step);
    }
    scribe->path->legs.count = (size_t)(leg - legs);
    return moved;
}

void scribe_stride(struct scribe *scribe)
{
    struct walker *walker = scribe->walker;
    if (!steps_cover_graph(&scribe->steps) || !vec_reserve(&scribe->path->legs, LEGS_AT_ONCE))
        return;
    const struct block *first = walker_block(walker, walker->block);
    struct position at = { walker->block, walker->bit, walker->mark, walker->top,
                           space_bias(&walker->space, first->unit) };
    uint16_t extra_flags = walker->in_transaction ? TAKEN_BRANCH_IN_TRANSACTION : 0;
    for (uint32_t mark = UINT32_MAX; mark != at.mark;) {
        mark = at.mark;
        scribe_keep_time(scribe, mark);
        if (!steps_to_mark(scribe, &at, extra_flags))
            break;
        at.mark += walker->batch.marks[mark].kind == MARK_TICK;
    }
    if (at.bit != walker->bit || at.mark != walker->mark)
        walker->idle.moves = 0;
    walker->block = at.block;
    walker->bit = at.bit;
    walker->mark = at.mark;
    walker->top = at.top;
}
