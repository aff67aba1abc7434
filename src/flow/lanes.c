#include "flow/lanes.h"

#include "base/cursor.h"
#include "flow/cycles.h"
#include "flow/selection.h"

enum { LANES = 4, ROUNDS = 256 };

/* In place of a target's block. Like BLOCK_NONE, which stands for an event, it is not above zero. */
#define TICK UINT32_MAX

struct lane {
    struct walker walker;
    uint32_t targets[BATCH_MARKS + 1]; /* by mark, up to the next event */
    struct crew *crew;
    struct cycle_log cycles;
};

/* The lanes of one worker, and what they share. */
struct crew {
    const struct lane_options *options;
    struct atlas atlas;
    struct tally tally;
    bool timed;
    struct lane *lanes[LANES];
    unsigned lane_count, active;
    struct watched_step *next_watched;
    struct watched_step watched[LANES * ROUNDS + 1];
};

static ALWAYS_INLINE uint64_t next_bits(const struct walker *walker)
{
    return load_u64(walker->batch.bits + walker->bit / 8) >> walker->bit % 8;
}

static ALWAYS_INLINE uint32_t bits_before_mark(const struct walker *walker)
{
    return walker->batch.marks[walker->mark].bit - walker->bit;
}

/* Where a step leads; not above zero if only the plain walker can tell. */
static ALWAYS_INLINE uint32_t step_destination(struct lane *lane, const struct step *step)
{
    uint32_t *top = lane->walker.top;
    memcpy(top + 1, step, 4 * sizeof *top);
    uint32_t stacked = top[step->growth + 1];
    uint32_t choose_target = -(uint32_t)(step->flags & STEP_TAKES_TARGET);
    return stacked ^ ((stacked ^ lane->targets[lane->walker.mark]) & choose_target);
}

static ALWAYS_INLINE struct watched_step *take_step(struct lane *lane, struct step *steps, struct step *step,
                                                    uint32_t next, struct watched_step *watched, bool timed)
{
    struct walker *walker = &lane->walker;
    uint32_t id = (uint32_t)(step - steps), mark = walker->mark, flags = step->flags;
    uint32_t passes_mark = flags & STEP_TAKES_TARGET;
    if (timed) {
        passes_mark |= (bits_before_mark(walker) == step->bits) & (lane->targets[mark] == TICK);
        lane->cycles.instructions[mark] += step->instructions;
        *lane->cycles.next_step++ = (struct dated_run){ id, mark };
    }
    uint32_t *top = walker->top + step->growth;
    walker->top = MAX(top, walker->stack);
    walker->bit += step->bits;
    walker->mark = mark + passes_mark;
    walker->block = next;
    step->uses++;
    *watched = (struct watched_step){ id, next };
    return watched + flags / STEP_WATCHED;
}

/* Steps the lanes in turn until one needs attention, and returns that one; NULL once `watched` may be full.
 */
static ALWAYS_INLINE struct lane **run_rounds(struct crew *crew, bool timed)
{
    struct step *steps = crew->tally.steps.steps;
    const uint32_t *tables = crew->tally.steps.tables.items;
    struct watched_step *watched = crew->next_watched;
    struct lane **end = crew->lanes + crew->active;
    while (watched < crew->watched + LANES * (ROUNDS - 1)) {
        for (struct lane **turn = crew->lanes; turn < end; turn++) {
            struct lane *lane = *turn;
            const struct walker *walker = &lane->walker;
            struct step *step =
                steps_lookup(steps, tables, walker->block, next_bits(walker), bits_before_mark(walker));
            uint32_t next = step_destination(lane, step);
            if (UNLIKELY((int32_t)next <= 0 || step->uses % STEP_NOTICE_PERIOD == 0)) {
                crew->next_watched = watched;
                return turn;
            }
            watched = take_step(lane, steps, step, next, watched, timed);
        }
    }
    crew->next_watched = watched;
    return NULL;
}

static struct lane **run_untimed(struct crew *crew)
{
    return run_rounds(crew, false);
}

static struct lane **run_timed(struct crew *crew)
{
    return run_rounds(crew, true);
}

/* The lookups do not depend on each other, so making them ahead of the walk lets them overlap. */
static void resolve_targets(struct lane *lane)
{
    struct walker *walker = &lane->walker;
    uint32_t mark = walker->mark;
    for (const struct trace_mark *at = walker->batch.marks + mark;
         at->kind == MARK_TARGET || at->kind == MARK_TICK; at++)
        lane->targets[mark++] =
            at->kind == MARK_TICK ? TICK : space_block(&walker->space, at->value, walker->isa);
    lane->targets[mark] = BLOCK_NONE;
    walker->targets_changed = false;
}

static void drain_watched(struct crew *crew)
{
    tally_watched_steps(&crew->tally, crew->watched, (size_t)(crew->next_watched - crew->watched));
    crew->next_watched = crew->watched;
}

/* Does whatever kept the lane from taking a step, and takes it. False if there is none. */
static bool force_step(struct lane *lane)
{
    struct crew *crew = lane->crew;
    struct walker *walker = &lane->walker;
    struct steps *steps = &crew->tally.steps;
    if (walker->deferred_mark)
        lane->targets[walker->deferred_mark - 1] = TICK;
    walker->deferred_mark = 0;
    if (walker->targets_changed)
        resolve_targets(lane);

    if (!steps_cover_graph(steps))
        return false;
    struct step *step = steps_prepare(steps, walker->block, next_bits(walker), bits_before_mark(walker));
    uint32_t next = step ? step_destination(lane, step) : BLOCK_NONE;
    if (!step || (int32_t)next <= 0 || !steps_cover_graph(steps))
        return false;
    if (step->uses % STEP_NOTICE_PERIOD == 0)
        tally_notice_step(&crew->tally, step);
    crew->next_watched = take_step(lane, steps->steps, step, next, crew->next_watched, crew->timed);
    return true;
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

/* Walks plainly until the lane has taken a step again. False when it has run out of pieces. */
static bool attend(struct lane *lane)
{
    const struct crew *crew = lane->crew;
    while (!crew->atlas.graph.failed) {
        if (lane->walker.block && !crew->options->plain && force_step(lane))
            return true;
        if (!walker_move(&lane->walker) && !start_piece(lane))
            break;
    }
    return false;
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
    drain_watched(crew);
    tally_settle(tally);
    tally->thread = thread;
    tally->selected = selected;
}

static const struct walk_observer observer = { .ran = on_block,
                                               .context = on_context,
                                               .batch_ends = on_batch_end };

static bool add_lane(struct crew *crew)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane)
        return false;
    crew->lanes[crew->lane_count++] = lane;
    lane->crew = crew;
    cycle_log_init(&lane->cycles);
    return walker_init(&lane->walker, crew->options->setup, &crew->atlas, &observer, lane);
}

static bool crew_init(struct crew *crew, const struct lane_options *options)
{
    crew->options = options;
    crew->timed = options->setup->timing >= TIMING_CYCLES;
    crew->next_watched = crew->watched;
    struct step_options step_options = { options->table_memory, crew->timed,
                                         !options->profile->without_returns };
    bool ok = atlas_init(&crew->atlas, options->setup->program) &&
              tally_init(&crew->tally, &crew->atlas.graph, &step_options);
    /* Lanes share their counters, which can belong to only one thread at a time. */
    bool apart = options->profile->by_thread || selection_varies_in_stream(&options->profile->selection);
    while (ok && crew->lane_count < (apart ? 1 : LANES))
        ok = add_lane(crew);
    return ok;
}

static void retire(struct crew *crew, struct lane **turn)
{
    struct lane *lane = *turn;
    *turn = crew->lanes[--crew->active];
    crew->lanes[crew->active] = lane;
}

static void crew_run(struct crew *crew)
{
    while (crew->active < crew->lane_count && start_piece(crew->lanes[crew->active]) &&
           attend(crew->lanes[crew->active]))
        crew->active++;
    while (crew->active && steps_cover_graph(&crew->tally.steps)) {
        struct lane **turn = crew->timed ? run_timed(crew) : run_untimed(crew);
        if (!turn)
            drain_watched(crew);
        else if (!attend(*turn))
            retire(crew, turn);
    }
    drain_watched(crew);
    tally_settle(&crew->tally);
}

static void crew_finish(struct crew *crew, struct lane_result *result)
{
    *result = (struct lane_result){ crew->tally.counts, crew->tally.cycles_by_thread };
    crew->tally.counts = (struct counts){ 0 };
    crew->tally.cycles_by_thread = (struct map){ 0 };
    for (unsigned i = 0; i < crew->lane_count; i++) {
        health_add(&result->counts.health, &crew->lanes[i]->walker.health);
        walker_free(&crew->lanes[i]->walker);
        cycle_log_free(&crew->lanes[i]->cycles);
        free(crew->lanes[i]);
    }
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
