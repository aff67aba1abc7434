/* A lane is a walker that counts, by steps where it can. The lanes of one worker form a crew and share its
 * tables. */
#pragma once

#include "flow/cycles.h"
#include "flow/lanes.h"
#include "flow/phrases.h"

/* More lanes would hide longer waits, but crowd the cache. */
enum { LANES = 8, WATCHED_STEPS = 1024, MOST_PHRASE_CREDIT = 1 << 15 };

/* In place of a target's block. Like BLOCK_NONE, which stands for an event, it is not above zero. */
#define TICK UINT32_MAX

struct lane {
    struct crew *crew;
    const uint32_t *slot; /* of its next step, while the lane takes turns with the others */
    struct walker walker;
    uint32_t targets[BATCH_MARKS + 1]; /* by mark, up to the next event */
    uint64_t batch_seen;
    struct cycle_log cycles;
};

struct crew {
    const struct lane_options *options;
    struct atlas atlas;
    struct tally tally;
    struct phrases phrases;
    int64_t phrase_credit; /* the moves that may be spent on phrases that miss */
    bool timed;
    unsigned lane_count;
    struct watched_step *next_watched;
    struct watched_step watched[WATCHED_STEPS + LANES];
    /* Side by side, since lanes that each began a page would compete for the same cache sets. */
    struct lane lanes[LANES];
};

static ALWAYS_INLINE uint64_t next_bits(const struct walker *walker)
{
    return load_u64(walker->batch.bits + walker->bit / 8) >> walker->bit % 8;
}

static ALWAYS_INLINE uint32_t bits_before_mark(const struct walker *walker)
{
    return walker->batch.marks[walker->mark].bit - walker->bit;
}

/* What lane->targets holds for a mark. */
static ALWAYS_INLINE uint32_t target_of(struct walker *walker, const struct trace_mark *mark)
{
    if (mark->kind == MARK_TARGET)
        return space_block(&walker->space, mark->value, walker->isa);
    return mark->kind == MARK_TICK ? TICK : BLOCK_NONE;
}

/* Where a step leads, given the next mark's target; not above zero if only the plain walker can tell. */
static ALWAYS_INLINE uint32_t step_destination(struct walker *walker, const struct step *step,
                                               uint32_t target)
{
    uint32_t *top = walker->top, flags = step->flags;
    memcpy(top + 1, step, 4 * sizeof *top);
    top[TARGET_ABOVE_TOP] = target;
    return top[flags >> STEP_NEXT_SHIFT];
}

_Static_assert(STEP_WATCHED == sizeof(struct watched_step), "the flag doubles as a stride");

/* Returns the next free entry of the watched steps. The caller must keep `top` from going below the stack. */
static ALWAYS_INLINE struct watched_step *take_step(struct lane *lane, struct step *step,
                                                    struct watched_step taken, uint32_t target,
                                                    struct watched_step *watched, bool timed)
{
    struct walker *walker = &lane->walker;
    uint32_t mark = walker->mark, flags = step->flags, bits = step->bits;
    uint32_t passes_mark = flags & STEP_TAKES_TARGET;
    uint32_t *top = walker->top + step->growth, bit = walker->bit + bits;
    step->uses++;
    watched->step = taken.step;
    watched->next = taken.next;
    if (timed) {
        passes_mark |= (bits_before_mark(walker) == bits) & (target == TICK);
        lane->cycles.instructions[mark] += step->instructions;
        *lane->cycles.next_step++ = (struct dated_run){ taken.step, mark };
    }
    walker->top = top;
    walker->bit = bit;
    walker->mark = mark + passes_mark;
    walker->block = taken.next;
    return (struct watched_step *)((char *)watched + (flags & STEP_WATCHED));
}

static inline void drain_watched(struct crew *crew)
{
    tally_watched_steps(&crew->tally, crew->watched, (size_t)(crew->next_watched - crew->watched));
    crew->next_watched = crew->watched;
}

/* Takes one step on its own, preparing whatever it needs, and adds it to `draft` unless that is NULL. False
 * if there is no step. */
bool lane_step(struct lane *lane, struct phrase_draft *draft);

/* Walks the rest of a new batch by phrases, if it suits them. */
void lane_try_phrases(struct lane *lane);
