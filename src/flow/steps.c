#include "flow/steps.h"

enum {
    VISITS_FOR_A_TABLE = 3,
    FIRST_WIDTH = 4,
    LONGEST_PATH = 64,
};

/* Working a step out costs about as much as using it fifty times, and a wider table has more of them. So a
 * table is replaced once a single step that uses all its bits has run this often. */
static const struct {
    uint32_t uses;
    uint8_t width;
} next_table[TABLE_WIDTH_MASK + 1] = {
    [FIRST_WIDTH] = { 1024, 7 },
    [7] = { 4096, 10 },
    [10] = { 16384, WIDEST_TABLE },
};

/* A step being worked out. */
struct draft {
    struct step step;
    uint32_t block; /* the next to run */
    unsigned instructions, length;
    bool atoms;
    bool ended; /* by a return or a target, so nothing can be added */
};

/* The bits that a step may use. */
struct lookahead {
    uint32_t bits;
    unsigned count;
    bool mark_follows;
};

static size_t table_bytes(unsigned width)
{
    return 2 * sizeof(uint32_t) << width;
}

bool steps_init(struct steps *steps, struct graph *graph, const struct step_options *options)
{
    *steps = (struct steps){ .graph = graph, .options = *options };
    return region_reserve(&steps->memory, options->memory) &&
           region_take(&steps->memory, 2 * sizeof(struct step));
}

void steps_free(struct steps *steps)
{
    region_free(&steps->memory);
    vec_free(&steps->tables);
    vec_free(&steps->paths);
}

bool steps_cover_graph(struct steps *steps)
{
    enum { AHEAD = 1024 };
    size_t blocks = steps->graph->blocks.count;
    if (steps->tables.count >= blocks || vec_cover(&steps->tables, blocks + AHEAD - 1))
        return true;
    steps->graph->failed = true;
    return false;
}

/* Each half of a narrow table fills one cache line. */
static void add_table(struct steps *steps, uint32_t block, unsigned width)
{
    size_t padding = -steps->memory.used % HOST_CACHE_LINE;
    uint32_t first = (uint32_t)((steps->memory.used + padding) / sizeof(uint32_t));
    if (region_take(&steps->memory, padding + table_bytes(width)))
        steps->tables.items[block] = first << TABLE_WIDTH_BITS | width;
}

void steps_note_use(struct steps *steps, const struct step *step)
{
    if (step->growth < 0 || step->flags & STEP_TAKES_TARGET)
        return;
    uint32_t owner = steps->paths.items[step->path + PATH_OWNER];
    unsigned width = steps->tables.items[owner] & TABLE_WIDTH_MASK;
    if (next_table[width].width && step->uses >= next_table[width].uses && step->bits + 1U >= width)
        add_table(steps, owner, next_table[width].width);
}

static bool stays_inside(const struct graph *graph, uint32_t block)
{
    return graph_at(graph, block)->ending != ENDING_OUTSIDE;
}

static bool push_return(struct graph *graph, struct draft *draft)
{
    if (!graph_at(graph, draft->block)->pushes)
        return true;
    uint32_t caller = graph_next(graph, draft->block, false);
    if (draft->step.growth == STEP_PUSHES || !stays_inside(graph, caller))
        return false;
    draft->step.stack[draft->step.growth++] = caller;
    return true;
}

static bool follow(struct graph *graph, struct draft *draft, bool taken)
{
    if (taken && !push_return(graph, draft))
        return false;
    draft->block = graph_next(graph, draft->block, taken);
    return stays_inside(graph, draft->block);
}

static void end_draft(const struct steps *steps, struct draft *draft, unsigned flags)
{
    bool watched =
        steps->options.watch_returns || graph_at(steps->graph, draft->block)->branch != BRANCH_RETURN;
    draft->step.flags = (uint8_t)(flags | (watched ? STEP_WATCHED : 0));
    draft->ended = true;
}

static bool take_target(const struct steps *steps, struct draft *draft)
{
    end_draft(steps, draft, STEP_TAKES_TARGET);
    return push_return(steps->graph, draft);
}

/* Returns to a caller that the step pushed, or else ends the step by popping. */
static bool pop_return(const struct steps *steps, struct draft *draft)
{
    if (draft->step.growth) {
        draft->block = draft->step.stack[--draft->step.growth];
        return true;
    }
    draft->step.growth = -1;
    end_draft(steps, draft, 0);
    return true;
}

static bool leave_by_pt(const struct steps *steps, struct draft *draft, const struct lookahead *ahead,
                        bool *taken)
{
    enum block_ending ending = graph_at(steps->graph, draft->block)->ending;
    bool has_bit = draft->step.bits < ahead->count;
    *taken = true;
    if (ending == ENDING_INDIRECT)
        return !(steps->options.timed && ahead->count) && take_target(steps, draft);
    if (ending == ENDING_RETURN && !has_bit) {
        draft->step.growth--;
        return take_target(steps, draft);
    }
    if (!has_bit)
        return false;
    *taken = ahead->bits >> draft->step.bits++ & 1;
    return ending == ENDING_BIT ? follow(steps->graph, draft, *taken) : *taken && pop_return(steps, draft);
}

static bool leave_by_atom(const struct steps *steps, struct draft *draft, const struct lookahead *ahead,
                          bool *taken)
{
    const struct block *block = graph_at(steps->graph, draft->block);
    *taken = ahead->bits >> draft->step.bits++ & 1;
    if (!*taken || block->ending == ENDING_BIT)
        return follow(steps->graph, draft, *taken);
    if (draft->step.bits < ahead->count)
        return steps->graph->units.items[block->unit].rules.return_stack && !block->pushes &&
               pop_return(steps, draft);
    return ahead->mark_follows && take_target(steps, draft);
}

/* Adds the draft's next block to it, or spoils the draft and is false. */
static bool extend(const struct steps *steps, struct draft *draft, const struct lookahead *ahead,
                   uint32_t *moves)
{
    uint32_t id = draft->block;
    const struct block *block = graph_at(steps->graph, id);
    draft->instructions += block->instructions;
    if (!block->instructions || block->switches_task || draft->length == LONGEST_PATH ||
        (steps->options.timed && draft->instructions > UINT8_MAX))
        return false;
    bool taken = block->ending == ENDING_DIRECT;
    bool ok = block->ending <= ENDING_DIRECT ? follow(steps->graph, draft, taken)
              : draft->atoms                 ? leave_by_atom(steps, draft, ahead, &taken)
                                             : leave_by_pt(steps, draft, ahead, &taken);
    moves[draft->length++] = id << 1 | taken;
    return ok;
}

/* The longest step that the trace vouches for: it ends with a block that used a bit or a target. */
static bool draft_step(const struct steps *steps, uint32_t block, const struct lookahead *ahead,
                       uint32_t *moves, struct draft *best)
{
    const struct graph *graph = steps->graph;
    bool atoms = graph->units.items[graph_at(graph, block)->unit].rules.atoms;
    struct draft draft = { .block = block, .atoms = atoms };
    *best = draft;
    if (atoms && !ahead->count) {
        best->step.flags = STEP_TAKES_TARGET;
        return best->ended = true;
    }
    bool may_pass_bits = !atoms && ahead->mark_follows && !(steps->options.timed && ahead->count);
    while (!draft.ended && (draft.step.bits < ahead->count || may_pass_bits) &&
           extend(steps, &draft, ahead, moves))
        if (draft.ended || draft.step.bits > best->step.bits)
            *best = draft;
    return best->length;
}

/* Keeps a draft whose moves are in place after the paths. */
static uint32_t keep(struct steps *steps, struct draft *draft, uint32_t owner)
{
    struct step *step = region_take(&steps->memory, sizeof *step);
    if (!step)
        return STEP_NONE;
    if (!draft->ended)
        draft->step.stack[draft->step.growth] = draft->block;
    *step = draft->step;
    int next = step->flags & STEP_TAKES_TARGET ? TARGET_ABOVE_TOP : step->growth + 1;
    step->flags |= (uint8_t)(next << STEP_NEXT_SHIFT);
    step->instructions = (uint8_t)draft->instructions;
    step->path = (uint32_t)steps->paths.count;
    steps->paths.items[step->path + PATH_OWNER] = owner;
    steps->paths.items[step->path + PATH_LENGTH] = draft->length;
    steps->paths.count += PATH_MOVES + draft->length;
    return steps_id(steps, step);
}

static uint32_t work_out(struct steps *steps, uint32_t block, const struct lookahead *ahead)
{
    struct draft draft;
    if (!vec_reserve(&steps->paths, PATH_MOVES + LONGEST_PATH) ||
        !draft_step(steps, block, ahead, steps->paths.items + steps->paths.count + PATH_MOVES, &draft))
        return STEP_NONE;
    if (draft.step.growth >= 0 || draft.step.flags & STEP_TAKES_TARGET || draft.atoms)
        return keep(steps, &draft, block);
    /* A compressed return ends the step whatever bits follow, so all those slots share one. */
    uint32_t *shortest = steps_slot(steps, block, ahead->bits, draft.step.bits);
    if (*shortest == STEP_UNKNOWN)
        *shortest = keep(steps, &draft, block);
    return *shortest;
}

static void count_visit(struct steps *steps, uint32_t block)
{
    if ((steps->tables.items[block] >> TABLE_WIDTH_BITS) + 1 < VISITS_FOR_A_TABLE)
        steps->tables.items[block] += 1 << TABLE_WIDTH_BITS;
    else
        add_table(steps, block, FIRST_WIDTH);
}

uint32_t steps_prepare(struct steps *steps, uint32_t block, uint64_t bits, uint32_t available)
{
    if (!steps_has_table(steps, block))
        count_visit(steps, block);
    unsigned width = steps->tables.items[block] & TABLE_WIDTH_MASK;
    if (!width)
        return STEP_NONE;
    uint32_t *slot = steps_slot(steps, block, bits, available);
    struct lookahead ahead = { (uint32_t)bits, MIN(available, width), available < width };
    if (*slot == STEP_UNKNOWN)
        *slot = work_out(steps, block, &ahead);
    return *slot;
}
