#include "flow/steps.h"

#include <string.h>
#include <sys/mman.h>

enum {
    VISITS_FOR_A_TABLE = 8,
    FIRST_WIDTH = 2,
    LONGEST_PATH = 64,
    NO_STEP = 1, /* the `path` of a step that was worked out and does not exist */
};

/* Working a step out costs about as much as using it fifty times, and a wider table has more of them. So a
 * table is replaced once a single step that uses all its bits has run this often. */
static const struct {
    uint32_t uses;
    uint8_t width;
} next_table[TABLE_WIDTH_MASK + 1] = {
    [FIRST_WIDTH] = { 256, 5 },
    [5] = { 2048, 8 },
    [8] = { 32768, 11 },
};

/* A step being worked out. */
struct draft {
    struct step step;
    uint32_t block; /* the next to run */
    unsigned instructions, length;
    bool ended; /* by a return or a target, so nothing can be added */
};

/* The bits that a step may use. */
struct lookahead {
    uint32_t bits;
    unsigned count;
    bool mark_follows;
};

bool steps_init(struct steps *steps, struct graph *graph, const struct step_options *options)
{
    *steps = (struct steps){ .graph = graph,
                             .options = *options,
                             .capacity = options->memory / sizeof(struct step) };
    void *memory = mmap(NULL, options->memory, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    /* Tables are used sparsely and at random, which small pages would turn into TLB misses. */
    madvise(memory, options->memory, MADV_HUGEPAGE);
    steps->steps = memory;
    steps->count = 2; /* the table of blocks that have none */
    return vec_push(&steps->paths, 0) && vec_push(&steps->paths, 0);
}

void steps_free(struct steps *steps)
{
    if (steps->steps)
        munmap(steps->steps, steps->options.memory);
    vec_free(&steps->tables);
    vec_free(&steps->visits);
    vec_free(&steps->paths);
}

bool steps_cover_graph(struct steps *steps)
{
    enum { AHEAD = 1024 };
    if (steps->tables.count >= steps->graph->blocks.count)
        return true;
    size_t more = steps->graph->blocks.count - steps->tables.count + AHEAD;
    if (!vec_reserve(&steps->tables, more) || !vec_reserve(&steps->visits, more)) {
        steps->graph->failed = true;
        return false;
    }
    memset(steps->tables.items + steps->tables.count, 0, more * sizeof *steps->tables.items);
    memset(steps->visits.items + steps->visits.count, 0, more);
    steps->visits.count = steps->tables.count += more;
    return true;
}

static void add_table(struct steps *steps, uint32_t block, unsigned width)
{
    size_t size = (size_t)2 << width;
    if (size > steps->capacity - steps->count)
        return;
    steps->tables.items[block] = (uint32_t)steps->count << TABLE_WIDTH_BITS | width;
    steps->count += size;
}

void steps_note_use(struct steps *steps, const struct step *step)
{
    uint32_t owner = steps->paths.items[step->path + PATH_OWNER];
    unsigned width = steps->tables.items[owner] & TABLE_WIDTH_MASK;
    if (next_table[width].width && step->uses >= next_table[width].uses && step->bits + 1U >= width &&
        step->growth >= 0 && !(step->flags & STEP_TAKES_TARGET))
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
static bool extend(const struct steps *steps, struct draft *draft, const struct lookahead *ahead, bool atoms,
                   uint32_t *moves)
{
    uint32_t id = draft->block;
    const struct block *block = graph_at(steps->graph, id);
    draft->instructions += block->instructions;
    if (!block->instructions || draft->length == LONGEST_PATH ||
        (steps->options.timed && draft->instructions > UINT8_MAX))
        return false;
    bool taken = block->ending == ENDING_DIRECT;
    bool ok = block->ending <= ENDING_DIRECT ? follow(steps->graph, draft, taken)
              : atoms                        ? leave_by_atom(steps, draft, ahead, &taken)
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
    struct draft draft = { .block = block };
    *best = draft;
    if (atoms && !ahead->count) {
        best->step.flags = STEP_TAKES_TARGET;
        return best->ended = true;
    }
    bool may_pass_bits = !atoms && ahead->mark_follows && !(steps->options.timed && ahead->count);
    while (!draft.ended && (draft.step.bits < ahead->count || may_pass_bits) &&
           extend(steps, &draft, ahead, atoms, moves))
        if (draft.ended || draft.step.bits > best->step.bits)
            *best = draft;
    return best->length;
}

static void work_out(struct steps *steps, struct step *step, uint32_t block, const struct lookahead *ahead)
{
    struct draft draft;
    step->path = NO_STEP;
    if (steps->paths.count > UINT32_MAX / 2 || !vec_reserve(&steps->paths, PATH_MOVES + LONGEST_PATH))
        return;
    uint32_t *path = steps->paths.items + steps->paths.count;
    if (!draft_step(steps, block, ahead, path + PATH_MOVES, &draft))
        return;
    if (!draft.ended)
        draft.step.stack[draft.step.growth] = draft.block;
    draft.step.instructions = (uint8_t)draft.instructions;
    draft.step.path = (uint32_t)steps->paths.count;
    *step = draft.step;
    path[PATH_OWNER] = block;
    path[PATH_LENGTH] = draft.length;
    steps->paths.count += PATH_MOVES + draft.length;
}

struct step *steps_prepare(struct steps *steps, uint32_t block, uint64_t bits, uint32_t available)
{
    if (!steps->tables.items[block] && ++steps->visits.items[block] >= VISITS_FOR_A_TABLE)
        add_table(steps, block, FIRST_WIDTH);
    unsigned width = steps->tables.items[block] & TABLE_WIDTH_MASK;
    if (!width)
        return NULL;
    struct step *step = steps_lookup(steps->steps, steps->tables.items, block, bits, available);
    if (!step->path) {
        struct lookahead ahead = { (uint32_t)bits, MIN(available, width), available < width };
        work_out(steps, step, block, &ahead);
    }
    return step->path == NO_STEP ? NULL : step;
}
