#include "flow/lane.h"

enum {
    /* With more bits than this to a mark, few phrases fit or repeat. */
    DENSE_BITS_PER_MARK = 24,
    /* A move outside a phrase is slower than one in a lane, and is paid for by the phrases that are followed.
     * Each batch adds a little, so that phrases are tried again. */
    CREDIT_PER_PHRASE = 3,
    CREDIT_PER_BATCH = 16,
    LEAST_CREDIT = 256,
};

MULTIVERSIONED bool lane_step(struct lane *lane, struct phrase_draft *draft)
{
    struct crew *crew = lane->crew;
    struct walker *walker = &lane->walker;
    struct steps *steps = &crew->tally.steps;
    if (!walker->block || (walker->block >= steps->tables.count && !steps_cover_graph(steps)))
        return false;
    uint32_t id = *steps_slot(steps, walker->block, next_bits(walker), bits_before_mark(walker));
    if (id == STEP_UNKNOWN)
        id = steps_prepare(steps, walker->block, next_bits(walker), bits_before_mark(walker));
    if (id == STEP_NONE)
        return false;

    struct step *step = steps_at(steps, id);
    const struct trace_mark *mark = &walker->batch.marks[walker->mark];
    uint32_t target = step->flags & STEP_TAKES_TARGET ? target_of(walker, mark)
                      : mark->kind == MARK_TICK       ? TICK
                                                      : 0;
    struct watched_step taken = { id, step_destination(walker, step, target) };
    if ((int32_t)taken.next <= 0)
        return false;
    if (step->uses % STEP_NOTICE_PERIOD == 0)
        tally_notice_step(&crew->tally, step);
    if (draft && draft->top)
        phrase_draft_add(draft, walker, step, taken);
    if (crew->next_watched >= crew->watched + WATCHED_STEPS)
        drain_watched(crew);
    crew->next_watched = take_step(lane, step, taken, target, crew->next_watched, crew->timed);
    walker->top = MAX(walker->top, walker->stack);
    return true;
}

/* A phrase shares its own cycles, so it can start only where an interval does. */
static bool close_interval(struct lane *lane)
{
    const struct walker *walker = &lane->walker;
    struct cycle_log *log = &lane->cycles;
    if (log->instructions[walker->mark] || walker->mark < log->first_mark)
        return false;
    if (walker->mark > log->first_mark) {
        if (!walker->batch.cycles[walker->mark - 1])
            return false;
        cycle_log_share(log, &walker->batch, walker->mark - 1, &lane->crew->tally);
    }
    return !log->unspent && log->next_step == log->steps;
}

/* Where a phrase that starts here ends: after a mark, or where a step could look beyond its bits. */
struct phrase_end {
    uint32_t mark, bit;
};

static struct phrase_end phrase_end(const struct lane *lane)
{
    const struct walker *walker = &lane->walker;
    const struct trace_batch *batch = &walker->batch;
    if (bits_before_mark(walker) > PHRASE_BITS)
        return (struct phrase_end){ walker->mark + 1, walker->bit + PHRASE_BITS - WIDEST_TABLE + 1 };
    uint32_t end = MIN(walker->mark + PHRASE_MARKS, batch->mark_count);
    while (end > walker->mark + 1 && (batch->marks[end - 1].bit - walker->bit > PHRASE_BITS ||
                                      (lane->crew->timed && !batch->cycles[end - 1])))
        end--;
    return (struct phrase_end){ end, UINT32_MAX };
}

static bool batch_is_used_up(const struct walker *walker)
{
    return walker->mark == walker->batch.mark_count;
}

/* Walks what no phrase covered, recording one if the draft asks for it. Returns the number of moves. */
static uint32_t walk_missed_phrase(struct lane *lane, struct phrase_draft *draft)
{
    struct walker *walker = &lane->walker;
    struct phrase_end end = phrase_end(lane);
    uint32_t moves = 0;
    for (; walker->mark < end.mark && walker->bit < end.bit && !batch_is_used_up(walker); moves++) {
        if (!lane_step(lane, draft)) {
            draft->top = NULL;
            walker_move(walker);
        }
    }
    bool ends_at_mark = end.bit == UINT32_MAX;
    /* A deferred target can end a word of bits early, at a mark that the key does not hold. */
    bool is_whole = ends_at_mark ? !lane->crew->timed || walker->batch.cycles[end.mark - 1]
                                 : !lane->crew->timed && walker->mark < end.mark;
    if (draft->top && is_whole)
        phrases_keep(&lane->crew->phrases, draft, walker, &lane->crew->tally);
    return moves;
}

void lane_try_phrases(struct lane *lane)
{
    struct crew *crew = lane->crew;
    struct walker *walker = &lane->walker;
    if (walker->batch.bit_count > walker->batch.mark_count * DENSE_BITS_PER_MARK || !walker->batch.mark_count)
        return;
    crew->phrase_credit = MIN(crew->phrase_credit + CREDIT_PER_BATCH, MOST_PHRASE_CREDIT);
    if (crew->phrase_credit < LEAST_CREDIT)
        return;

    struct phrase_draft draft;
    while (!batch_is_used_up(walker) && !crew->atlas.graph.failed && crew->phrase_credit > 0) {
        draft.top = NULL;
        if (walker->block && (!crew->timed || close_interval(lane))) {
            crew->phrase_credit +=
                CREDIT_PER_PHRASE * phrases_follow(&crew->phrases, walker, &crew->tally, &draft);
            lane->cycles.first_mark = walker->mark;
        }
        crew->phrase_credit -= walk_missed_phrase(lane, &draft);
    }
}
