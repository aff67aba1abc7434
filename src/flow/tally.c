#include "flow/tally.h"

enum {
    BLOCKS_AHEAD = 1024,
    PREFETCH_DISTANCE = 32,
    FEWEST_TO_SORT = 1 << 18,
};

bool tally_init(struct tally *tally, struct graph *graph, const struct step_options *options)
{
    *tally = (struct tally){ .thread = { NO_ID, NO_ID }, .selected = true };
    return steps_init(&tally->steps, graph, options) && index_init(&tally->watched, 0) &&
           index_init(&tally->edges, 0);
}

void tally_free(struct tally *tally)
{
    steps_free(&tally->steps);
    vec_free(&tally->used_steps);
    vec_free(&tally->blocks);
    vec_free(&tally->used_blocks);
    index_free(&tally->watched);
    index_free(&tally->edges);
    counts_free(&tally->counts);
    map_free(&tally->cycles_by_thread);
}

static void check(struct tally *tally, bool allocated)
{
    if (!allocated)
        tally->steps.graph->failed = true;
}

static bool cover_graph(struct tally *tally)
{
    size_t blocks = tally->steps.graph->blocks.count;
    if (tally->blocks.count >= blocks)
        return true;
    bool covered = vec_cover(&tally->blocks, blocks + BLOCKS_AHEAD - 1);
    check(tally, covered);
    return covered;
}

static struct count_part *part_of(struct tally *tally, const struct block *block)
{
    const struct image *image = tally->steps.graph->units.items[block->unit].image;
    struct count_part *part = counts_part(&tally->counts, image_index(image), tally->thread);
    check(tally, part);
    return part;
}

static void put_edge(struct tally *tally, struct count_part *part, const struct block *from, uint32_t to_unit,
                     uint64_t to, uint64_t count)
{
    const struct graph *graph = tally->steps.graph;
    struct code_edge edge = {
        .from = graph_last_address(graph, from),
        .to = to,
        .count = count,
        .to_image = image_index(graph->units.items[to_unit].image),
        .branch = from->branch,
        .indirect = from->ending == ENDING_INDIRECT || from->ending == ENDING_RETURN,
    };
    check(tally, part && vec_push(&part->edges, edge));
    tally->unsorted++;
}

static void put_edge_between(struct tally *tally, uint32_t block, uint32_t next, uint64_t count)
{
    const struct block *from = graph_at(tally->steps.graph, block), *to = graph_at(tally->steps.graph, next);
    if (tally->selected && to->unit != UNIT_UNMAPPED)
        put_edge(tally, part_of(tally, from), from, to->unit, to->address, count);
}

static void add_edge(struct tally *tally, uint32_t block, uint32_t next, uint32_t count)
{
    struct index_slot *slot = index_find(&tally->edges, block, next);
    if (!slot->value)
        check(tally, index_insert(&tally->edges, block, next, count));
    else if (slot->value <= UINT32_MAX - count)
        slot->value += count;
    else
        put_edge_between(tally, block, next, count);
}

static ALWAYS_INLINE void add_block(struct tally *tally, uint32_t move, uint32_t next, uint32_t count,
                                    uint64_t cycles)
{
    uint32_t id = move_block(move);
    struct block_tally *counters = &tally->blocks.items[id];
    if (!counters->runs)
        check(tally, vec_push(&tally->used_blocks, id));
    counters->runs += count;
    counters->cycles_per_instruction += cycles;

    const struct block *block = graph_at(tally->steps.graph, id);
    if (!move_taken(move) || !next)
        return;
    if (next == block->next[true])
        counters->taken += count;
    else if (block->branch != BRANCH_RETURN || tally->steps.options.watch_returns)
        add_edge(tally, id, next, count);
}

void tally_block(struct tally *tally, uint32_t block, bool taken, uint32_t next)
{
    if (cover_graph(tally))
        add_block(tally, block << 1 | taken, next, 1, 0);
}

static void expand_step(struct tally *tally, struct step *step)
{
    const uint32_t *path = tally->steps.paths.items + step->path, *moves = path + PATH_MOVES;
    bool end_is_known = step->growth >= 0 && !(step->flags & STEP_TAKES_TARGET);
    uint32_t end = end_is_known ? step->stack[step->growth] : BLOCK_NONE;
    for (uint32_t i = 0, length = path[PATH_LENGTH]; i < length; i++)
        add_block(tally, moves[i], i + 1 < length ? move_block(moves[i + 1]) : end, step->uses, step->cycles);
    step->uses = 0;
    step->cycles = 0;
}

static void start_counting(struct tally *tally, struct step *step)
{
    if (!step->uses)
        check(tally, vec_push(&tally->used_steps, steps_id(&tally->steps, step)));
    else if (cover_graph(tally))
        expand_step(tally, step);
}

void tally_notice_step(struct tally *tally, struct step *step)
{
    if (step->uses && step->uses < MOST_USES)
        steps_note_use(&tally->steps, step);
    else
        start_counting(tally, step);
}

static uint64_t key_of(struct watched_step taken)
{
    return (uint64_t)taken.next << 32 | taken.step;
}

static void expand_watched(struct tally *tally, uint64_t key, uint32_t count)
{
    const uint32_t *path = tally->steps.paths.items + steps_at(&tally->steps, (uint32_t)key)->path;
    add_edge(tally, move_block(path[PATH_MOVES + path[PATH_LENGTH] - 1]), (uint32_t)(key >> 32), count);
}

void tally_step(struct tally *tally, struct watched_step taken, uint32_t count,
                uint64_t cycles_per_instruction)
{
    struct step *step = steps_at(&tally->steps, taken.step);
    if (!step->uses || step->uses + count >= MOST_USES)
        start_counting(tally, step);
    step->uses += count;
    step->cycles += cycles_per_instruction;
    if (step->flags & STEP_WATCHED)
        expand_watched(tally, key_of(taken), count);
}

void tally_watched_steps(struct tally *tally, const struct watched_step *watched, size_t count)
{
    struct index table = tally->watched;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(
            index_first_slot(&table, key_of(watched[MIN(i + PREFETCH_DISTANCE, count - 1)]), 0));
        uint64_t key = key_of(watched[i]);
        struct index_slot *slot = index_find_often(&table, key, 0);
        if (LIKELY(slot->value - 1 < MOST_USES)) {
            slot->value++;
        } else if (slot->value) {
            expand_watched(tally, key, slot->value);
            slot->value = 1;
        } else {
            check(tally, index_insert(&tally->watched, key, 0, 1));
            table = tally->watched;
        }
    }
}

static void put_block(struct tally *tally, struct count_part *part, const struct block *block,
                      const struct block_tally *counters)
{
    struct code_range range = {
        .address = block->address,
        .count = counters->runs,
        .cycles = counters->cycles_per_instruction * block->instructions,
        .size = block->size,
        .instructions = block->instructions,
        .isa = block->isa,
    };
    check(tally,
          part && count_part_add_range(part, range, tally->steps.graph->lengths.items + block->lengths));
    tally->unsorted++;
    if (counters->taken && block_branches(block))
        put_edge(tally, part, block, block->unit, block->target, counters->taken);
}

static void put_blocks(struct tally *tally)
{
    uint32_t unit = UNIT_UNMAPPED;
    struct count_part *part = NULL;
    vec_each(id, &tally->used_blocks) {
        const struct block *block = graph_at(tally->steps.graph, *id);
        if (tally->selected) {
            part = block->unit == unit ? part : part_of(tally, block);
            unit = block->unit;
            put_block(tally, part, block, &tally->blocks.items[*id]);
        }
        tally->blocks.items[*id] = (struct block_tally){ 0 };
    }
    tally->used_blocks.count = 0;
}

static void expand_steps(struct tally *tally)
{
    const uint32_t *used = tally->used_steps.items;
    for (size_t i = 0; i < tally->used_steps.count; i++) {
        if (i + PREFETCH_DISTANCE < tally->used_steps.count)
            __builtin_prefetch(steps_at(&tally->steps, used[i + PREFETCH_DISTANCE]));
        expand_step(tally, steps_at(&tally->steps, used[i]));
    }
    tally->used_steps.count = 0;

    for (size_t i = 0; tally->watched.count && i < tally->watched.capacity; i++)
        if (tally->watched.slots[i].value)
            expand_watched(tally, tally->watched.slots[i].key, tally->watched.slots[i].value);
    index_clear(&tally->watched);
}

static void put_edges(struct tally *tally)
{
    for (size_t i = 0; tally->edges.count && i < tally->edges.capacity; i++) {
        const struct index_slot *slot = &tally->edges.slots[i];
        if (slot->value)
            put_edge_between(tally, (uint32_t)slot->key, slot->tag, slot->value);
    }
    index_clear(&tally->edges);
}

static void put_cycles(struct tally *tally)
{
    if (tally->cycles && tally->selected) {
        uint64_t *total =
            map_at(&tally->cycles_by_thread, (uint32_t)tally->thread.pid, (uint32_t)tally->thread.tid);
        check(tally, total);
        if (total)
            *total += tally->cycles;
    }
    tally->cycles = 0;
}

/* Threads that take turns add the same ranges again and again. */
static void sum_repeats(struct tally *tally)
{
    if (tally->unsorted < MAX(tally->sorted, FEWEST_TO_SORT))
        return;
    check(tally, counts_normalise(&tally->counts));
    tally->unsorted = tally->sorted = 0;
    vec_each(part, &tally->counts.parts)
        tally->sorted += part->ranges.count + part->edges.count;
}

void tally_settle(struct tally *tally)
{
    if (!cover_graph(tally))
        return;
    sum_repeats(tally);
    expand_steps(tally);
    put_blocks(tally);
    put_edges(tally);
    put_cycles(tally);
}
