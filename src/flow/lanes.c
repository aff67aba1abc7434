#include "flow/lane.h"
#include "flow/selection.h"

/* A round costs nearly as much for a parked lane as for a live one. */
enum { FEWEST_TOGETHER = 3 };

typedef unsigned lane_set; /* a bit for each */

static ALWAYS_INLINE void find_slot(struct lane *lane, const struct steps *steps)
{
    const struct walker *walker = &lane->walker;
    lane->slot = steps_slot(steps, walker->block, next_bits(walker), bits_before_mark(walker));
    __builtin_prefetch(lane->slot);
}

/* False if the lane needs attention instead. */
static ALWAYS_INLINE bool take_turn(struct lane *lane, const struct steps *steps,
                                    struct watched_step **watched, bool timed)
{
    uint32_t id = *lane->slot, target = lane->targets[lane->walker.mark];
    struct step *step = steps_at(steps, id);
    struct watched_step taken = { id, step_destination(&lane->walker, step, target) };
    if (UNLIKELY((int32_t)taken.next <= 0 || step->uses % STEP_NOTICE_PERIOD == 0 ||
                 lane->walker.top + step->growth < lane->walker.stack))
        return false;
    *watched = take_step(lane, step, taken, target, *watched, timed);
    __builtin_prefetch(&steps->tables.items[taken.next]);
    return true;
}

/* Steps `count` lanes in turn until `watched` is full or some that are `live` need attention, and returns
 * those. A lane's table, slot and step are each found from the one before, so each is fetched during another
 * lane's turn. */
static ALWAYS_INLINE lane_set run_rounds(struct lane *lanes, unsigned count, lane_set live, bool timed)
{
    struct crew *crew = lanes->crew;
    const struct steps steps = crew->tally.steps;
    struct watched_step *watched = crew->next_watched;
    lane_set stalled = 0;
    while (!(stalled & live) && watched < crew->watched + WATCHED_STEPS) {
        /* Unrolled, every lane is at a fixed offset. GCC does that only for a literal bound. */
#pragma GCC unroll 8
        for (unsigned i = 0; i < LANES; i++) {
            if (i == count)
                break;
            find_slot(&lanes[(i + count * 3 / 4) % count], &steps);
            __builtin_prefetch(steps_at(&steps, *lanes[(i + count / 3) % count].slot));
            if (!take_turn(&lanes[i], &steps, &watched, timed))
                stalled |= 1U << i;
        }
    }
    crew->next_watched = watched;
    return stalled & live;
}

MULTIVERSIONED static lane_set run_together(struct crew *crew, lane_set live)
{
    return crew->timed ? run_rounds(crew->lanes, LANES, live, true)
                       : run_rounds(crew->lanes, LANES, live, false);
}

MULTIVERSIONED static bool run_until_stalled(struct lane *lane)
{
    return lane->crew->timed ? run_rounds(lane, 1, 1, true) : run_rounds(lane, 1, 1, false);
}

/* The lookups do not depend on each other, so making them ahead of the walk lets them overlap. */
static void resolve_targets(struct lane *lane)
{
    enum { TARGETS_AHEAD = 24 };
    struct walker *walker = &lane->walker;
    if (walker->deferred_mark)
        lane->targets[walker->deferred_mark - 1] = TICK;
    for (uint32_t mark = walker->mark, fetched = mark; walker->targets_changed; mark++) {
        for (uint32_t end = MIN(mark + TARGETS_AHEAD, walker->batch.mark_count); fetched < end; fetched++)
            space_prefetch(&walker->space, walker->batch.marks[fetched].value, walker->isa);
        lane->targets[mark] = target_of(walker, &walker->batch.marks[mark]);
        walker->targets_changed = lane->targets[mark] != BLOCK_NONE;
    }
    walker->deferred_mark = 0;
}

static bool start_piece(struct lane *lane)
{
    const struct lane_options *options = lane->crew->options;
    const struct trace_piece *piece = options->next_piece(options->context, lane->walker.piece);
    if (piece)
        walker_start(&lane->walker, piece);
    lane->cycles.unspent = 0;
    return piece;
}

/* Blocks are numbered as they are first reached, so those that run next tend to lie next. */
static void prefetch_blocks(const struct walker *walker)
{
    enum { BLOCKS_AHEAD = 6 };
    size_t end = MIN(walker->block + BLOCKS_AHEAD, walker->space.atlas->graph.blocks.count);
    for (uint32_t block = walker->block; block < end; block++)
        __builtin_prefetch(walker_block(walker, block));
}

/* Walks alone until the lane can take turns again, which is soon, since alone it waits out every cache miss.
 * False when it has run out of pieces. */
static bool walk_alone(struct lane *lane)
{
    struct crew *crew = lane->crew;
    struct walker *walker = &lane->walker;
    prefetch_blocks(walker);
    for (bool moved = false; !crew->atlas.graph.failed; moved = true) {
        if (!crew->options->plain) {
            if (lane->batch_seen != walker->batches)
                lane_try_phrases(lane);
            lane->batch_seen = walker->batches;
            if ((moved && steps_has_table(&crew->tally.steps, walker->block)) || lane_step(lane, NULL))
                break;
        }
        if (!walker_move(walker) && !start_piece(lane))
            return false;
    }
    resolve_targets(lane);
    return true;
}

/* False if the lane can take no more turns. Its new blocks are covered even then, since other lanes can reach
 * them through the steps that it made. */
static bool attend(struct lane *lane)
{
    struct crew *crew = lane->crew;
    bool has_work = walk_alone(lane);
    if (!steps_cover_graph(&crew->tally.steps) || crew->atlas.graph.failed || !has_work)
        return false;
    find_slot(lane, &crew->tally.steps);
    return true;
}

/* A lane with no work keeps its turn, and stalls at once. */
static void park(struct lane *lane)
{
    lane->walker.block = BLOCK_NONE;
    lane->walker.top = lane->walker.stack;
    lane->slot = (const uint32_t *)steps_at(&lane->crew->tally.steps, STEP_UNKNOWN);
}

static void settle(struct crew *crew)
{
    drain_watched(crew);
    phrases_settle(&crew->phrases, &crew->tally);
    tally_settle(&crew->tally);
}

static void on_block(struct walker *walker, uint32_t block, bool taken, uint32_t next)
{
    struct lane *lane = walker->observer_context;
    tally_block(&lane->crew->tally, block, taken, next);
    if (!lane->crew->timed)
        return;
    lane->cycles.instructions[walker->mark] += walker_block(walker, block)->instructions;
    if (!vec_push(&lane->cycles.blocks, (struct dated_run){ block, walker->mark }))
        lane->crew->atlas.graph.failed = true;
}

static void on_batch_end(struct walker *walker)
{
    struct lane *lane = walker->observer_context;
    if (lane->crew->timed)
        cycle_log_share(&lane->cycles, &walker->batch, walker->mark, &lane->crew->tally);
    lane->cycles.first_mark = 0;
}

static void on_context(struct walker *walker)
{
    struct lane *lane = walker->observer_context;
    struct crew *crew = lane->crew;
    struct tally *tally = &crew->tally;
    const struct taken_profile_options *options = crew->options->profile;
    bool selected = selection_holds(&options->selection, walker->thread, walker->time_ns);
    struct thread_id thread =
        options->by_thread && selected ? walker->thread : (struct thread_id){ NO_ID, NO_ID };
    if (selected == tally->selected && thread.pid == tally->thread.pid && thread.tid == tally->thread.tid)
        return;
    if (crew->timed)
        cycle_log_share(&lane->cycles, &walker->batch, walker->mark, tally);
    settle(crew);
    tally->thread = thread;
    tally->selected = selected;
}

static const struct walk_observer observer = { .ran = on_block,
                                               .context = on_context,
                                               .batch_ends = on_batch_end };

static bool crew_init(struct crew *crew, const struct lane_options *options)
{
    crew->options = options;
    crew->timed = options->setup->timing >= TIMING_CYCLES;
    crew->next_watched = crew->watched;
    crew->phrase_credit = MOST_PHRASE_CREDIT;
    struct step_options step_options = { options->table_memory, crew->timed,
                                         !options->profile->without_returns };
    /* Lanes share their counters, which can belong to only one thread at a time. */
    bool apart = options->profile->by_thread || selection_varies_in_stream(&options->profile->selection);
    crew->lane_count = apart ? 1 : LANES;
    return atlas_init(&crew->atlas, options->setup->program) &&
           tally_init(&crew->tally, &crew->atlas.graph, &step_options) &&
           phrases_init(&crew->phrases, options->table_memory);
}

static lane_set start_lanes(struct crew *crew)
{
    lane_set live = 0;
    for (unsigned i = 0; i < crew->lane_count; i++) {
        struct lane *lane = &crew->lanes[i];
        lane->crew = crew;
        cycle_log_init(&lane->cycles);
        if (!walker_init(&lane->walker, crew->options->setup, &crew->atlas, &observer, lane))
            crew->atlas.graph.failed = true;
        else if (start_piece(lane) && attend(lane))
            live |= 1U << i;
        else
            park(lane);
    }
    return live;
}

static void finish_alone(struct lane *lane)
{
    do
        while (!run_until_stalled(lane))
            drain_watched(lane->crew);
    while (attend(lane));
}

static void crew_run(struct crew *crew)
{
    lane_set live = start_lanes(crew);
    while (__builtin_popcount(live) >= FEWEST_TOGETHER && !crew->atlas.graph.failed) {
        lane_set stalled = run_together(crew, live);
        if (!stalled)
            drain_watched(crew);
        for (; stalled; stalled &= stalled - 1) {
            unsigned i = (unsigned)__builtin_ctz(stalled);
            if (!attend(&crew->lanes[i])) {
                park(&crew->lanes[i]);
                live &= ~(1U << i);
            }
        }
    }
    for (; live && !crew->atlas.graph.failed; live &= live - 1)
        finish_alone(&crew->lanes[__builtin_ctz(live)]);
    settle(crew);
}

static void crew_finish(struct crew *crew, struct lane_result *result)
{
    *result = (struct lane_result){ crew->tally.counts, crew->tally.cycles_by_thread };
    crew->tally.counts = (struct counts){ 0 };
    crew->tally.cycles_by_thread = (struct map){ 0 };
    for (unsigned i = 0; i < crew->lane_count; i++) {
        health_add(&result->counts.health, &crew->lanes[i].walker.health);
        walker_free(&crew->lanes[i].walker);
        cycle_log_free(&crew->lanes[i].cycles);
    }
    phrases_free(&crew->phrases);
    tally_free(&crew->tally);
    atlas_free(&crew->atlas);
    free(crew);
}

bool lanes_count(const struct lane_options *options, struct lane_result *result)
{
    struct crew *crew = calloc(1, sizeof *crew);
    if (!crew)
        return false;
    bool ok = crew_init(crew, options);
    if (ok)
        crew_run(crew);
    ok = ok && !crew->atlas.graph.failed;
    crew_finish(crew, result);
    return ok;
}
