/* One worker's counters, and their expansion into ranges and edges.
 *
 * Steps are counted in themselves, and whatever the plain walker runs is counted by block. Settling expands
 * the steps that were used into blocks, and hands all that to one thread's counts. When memory runs out the
 * graph is marked as failed. */
#pragma once

#include "flow/counts.h"
#include "flow/steps.h"

enum {
    CYCLE_FRACTION_BITS = 26, /* binary places of cycles, until all workers are merged */
    MOST_USES = 1 << 30,      /* where a 32-bit count is expanded and restarted */
};

/* Where flow went after a STEP_WATCHED step. */
struct watched_step {
    uint32_t step, next;
};

struct block_tally {
    uint64_t runs;
    uint64_t taken; /* to its direct target, inside its unit */
    uint64_t cycles_per_instruction;
};

struct tally {
    struct steps steps;
    VEC(uint32_t) used_steps;
    VEC(struct block_tally) blocks;
    VEC(uint32_t) used_blocks;
    struct index watched; /* step and next block -> count */
    struct index edges;   /* block and next block -> count, for the edges that `taken` does not cover */
    uint64_t cycles;      /* whole ones, since the last settling */

    struct thread_id thread; /* whose counts these are */
    bool selected;           /* if not, they are dropped */
    struct counts counts;
    struct map cycles_by_thread; /* pid and tid -> whole cycles */
    size_t unsorted, sorted;     /* ranges and edges in `counts` */
};

bool tally_init(struct tally *tally, struct graph *graph, const struct step_options *options);
void tally_free(struct tally *tally);

/* To be called before a step's first use since settling, and then before every STEP_NOTICE_PERIOD uses. */
enum { STEP_NOTICE_PERIOD = 1024 };
void tally_notice_step(struct tally *tally, struct step *step);
/* Adds up to MOST_USES uses at once. */
void tally_step(struct tally *tally, struct watched_step taken, uint32_t count,
                uint64_t cycles_per_instruction);
void tally_watched_steps(struct tally *tally, const struct watched_step *watched, size_t count);

/* As in struct walk_observer. */
void tally_block(struct tally *tally, uint32_t block, bool taken, uint32_t next);

/* Moves everything counted so far to `counts`, under the tally's thread. */
void tally_settle(struct tally *tally);
