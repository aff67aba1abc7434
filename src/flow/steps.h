/* Memoised walking: what a block and the next few bits come to, found with one lookup.
 *
 * A block that runs often gets a table, and a wider one as it gets hotter. In a table of width w, the step
 * for n bits, oldest lowest, is at index 1 << n | bits. With n < w, a mark follows those bits. A step runs
 * until the bits are used, or until only the return stack or the next target can say where flow goes.
 * Anything unusual, such as a change of mapping, has no step and is left to the plain walker.
 *
 * Every step moves the return stack in the same way, so that using one needs no branch: copy `stack` above
 * the top, add `growth` to the top, and find the next block just above it. */
#pragma once

#include "base/region.h"
#include "flow/graph.h"

#include <stdalign.h>

enum {
    STEP_PUSHES = 2,
    WIDEST_TABLE = 14,
    TABLE_WIDTH_BITS = 4,
    TABLE_WIDTH_MASK = (1 << TABLE_WIDTH_BITS) - 1
};

enum step_flag {
    STEP_TAKES_TARGET = 1, /* the next block is the next mark's */
    STEP_WATCHED = 8,      /* its last edge is known only as it is taken, and is wanted */
    /* Above the flags: how far above the old top the next block is, if the target is put at TARGET_ABOVE_TOP.
     */
    STEP_NEXT_SHIFT = 4,
    TARGET_ABOVE_TOP = 5,
};

struct step {
    /* What it pushes, then the next block if that is known. */
    alignas(32) uint32_t stack[STEP_PUSHES + 1];
    uint8_t bits; /* that it uses */
    int8_t growth;
    uint8_t flags;
    uint8_t instructions; /* kept exact only in timed tables */
    uint32_t uses;        /* for its user to count */
    uint32_t path;        /* index in `paths` */
    uint64_t cycles;      /* for its user to add to */
};

/* A path is the block that owns the step, a count, and that many moves. */
enum { PATH_OWNER, PATH_LENGTH, PATH_MOVES };

static inline uint32_t move_block(uint32_t move)
{
    return move >> 1;
}

static inline bool move_taken(uint32_t move)
{
    return move & 1;
}

struct step_options {
    size_t memory; /* the most that steps and their tables may take */
    bool timed;    /* no PT step covers both bits and a target, which have different times */
    bool watch_returns;
};

/* The first two steps are never used: one stands for those still to be worked out, and one for those that do
 * not exist. Their zeros also serve as the slots of the blocks that have no table. */
enum { STEP_UNKNOWN, STEP_NONE = sizeof(struct step) / sizeof(uint64_t) };

struct steps {
    /* Steps, and tables of their ids. A table shares a page with its first steps, which saves TLB misses. */
    struct region memory;
    /* By block: first slot << TABLE_WIDTH_BITS | width. Until it has a table, its visits and a width of 0. */
    VEC(uint32_t) tables;
    VEC(uint32_t) paths;
    struct graph *graph;
    struct step_options options;
};

bool steps_init(struct steps *steps, struct graph *graph, const struct step_options *options);
void steps_free(struct steps *steps);

/* Extends `tables` to every block of the graph, which must be done before looking one up. */
bool steps_cover_graph(struct steps *steps);

/* An id counts words, which is a scale that an x86 address can hold. */
static inline struct step *steps_at(const struct steps *steps, uint32_t id)
{
    return (struct step *)((uint64_t *)steps->memory.bytes + id);
}

static inline uint32_t steps_id(const struct steps *steps, const struct step *step)
{
    return (uint32_t)((const uint64_t *)step - (const uint64_t *)steps->memory.bytes);
}

static inline bool steps_has_table(const struct steps *steps, uint32_t block)
{
    return block < steps->tables.count && steps->tables.items[block] & TABLE_WIDTH_MASK;
}

/* Where the id of a block's step is kept, for `available` bits before the next mark, of which `bits` holds
 * the first. */
static inline uint32_t *steps_slot(const struct steps *steps, uint32_t block, uint64_t bits,
                                   uint32_t available)
{
    uint32_t table = steps->tables.items[block];
    uint32_t width = table & TABLE_WIDTH_MASK;
    /* NOLINTNEXTLINE(clang-analyzer-core.BitwiseShift): the mask keeps the width under 16 */
    uint32_t leading_one = 1U << MIN(available, width);
    return (uint32_t *)steps->memory.bytes + (table >> TABLE_WIDTH_BITS) + leading_one +
           (bits & (leading_one - 1));
}

/* The id in that slot. Gives the block a table when it has earned one and works the step out if that is still
 * to do. Never STEP_UNKNOWN. */
uint32_t steps_prepare(struct steps *steps, uint32_t block, uint64_t bits, uint32_t available);

/* To be told now and then of a step in use, so that its block can be given a wider table. */
void steps_note_use(struct steps *steps, const struct step *step);
