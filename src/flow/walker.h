/* The plain walker: follows one piece of trace through the code, a block at a time, and tells an observer.
 *
 * It holds all the rules of PT and CoreSight flow. The fast path (flow/steps.h) only skips ahead over what it
 * has memoised, by changing `block`, `bit`, `mark` and `top`, and leaves everything else to walker_move(). */
#pragma once

#include "flow/counts.h"
#include "flow/filter.h"
#include "flow/space.h"

enum {
    RETURN_STACK_DEPTH = 64, /* what a CPU remembers at most */
    /* The stack is trimmed to that depth between batches and moves; the fast path pushes freely until then.
     */
    RETURN_STACK_SLACK = 2 * (BATCH_BITS + BATCH_MARKS) + 2 * RETURN_STACK_DEPTH + 16,
    MARK_END = MARK_TICK + 1, /* the kind of the mark that the walker puts after a batch's last */
};

struct walker;

/* Only `ran` is required. */
struct walk_observer {
    /* All of `block` ran. `next` is where flow went, BLOCK_NONE if the trace does not say; it may have no
     * code. */
    void (*ran)(struct walker *walker, uint32_t block, bool taken, uint32_t next);
    /* Called once the code before the event has run and the event has had its effect, so walker->block is
     * where flow goes on, if it does. */
    void (*event)(struct walker *walker, const struct trace_event *event);
    /* Flow is lost at walker->block, if that is not BLOCK_NONE. */
    void (*gap)(struct walker *walker, enum gap_cause cause);
    /* walker->thread and walker->space.time_ns have changed. */
    void (*context)(struct walker *walker);
    /* The batch is used up and about to be overwritten. */
    void (*batch_ends)(struct walker *walker);
};

/* What the walkers of one recording share, read-only. */
struct walk_setup {
    const struct recording *recording;
    const struct trace_protocol *protocol;
    struct program *program;
    struct address_filter filter;
    struct image_address task_switch;
    unsigned errata; /* enum pt_erratum */
    enum timing timing;
    bool side_events, cold_start; /* as in struct decode_options */
    struct alarms extra_alarms;   /* more times at which the observer wants to hear of the context */
};

struct walker {
    uint32_t block; /* the next to run; BLOCK_NONE while tracing is off or flow is lost */
    uint32_t bit;   /* the next in the batch */
    uint32_t mark;  /* likewise */
    uint32_t *top;  /* of the return stack, whose bottom is a BLOCK_NONE */

    struct space space;
    struct thread_id thread;
    int32_t context_tid; /* as CoreSight gave it */
    uint64_t time_ns;    /* of the last event */
    enum isa isa;        /* of the next target */
    bool in_transaction;
    /* For whoever resolves targets ahead of the walker, and clears these. */
    bool targets_changed;   /* the batch is new, or an event has passed */
    uint32_t deferred_mark; /* a target that was used early and has become a MARK_TICK, plus one */
    uint32_t awaiting;   /* CoreSight: an indirect branch that was taken and whose target is still to come */
    bool stack_complete; /* no call has been missed since the stack was last emptied */
    bool lost;
    enum gap_cause lost_cause;
    uint32_t lost_bit; /* where the code ran out in this batch, or UINT32_MAX */
    uint8_t lost_fractions;

    /* Brent's cycle detection over the moves that use no trace, without which `jmp .` would run for ever. */
    struct {
        uint32_t bit, mark, moves, block;
    } idle;

    const struct walk_setup *setup;
    const struct walk_observer *observer;
    void *observer_context;
    const struct trace_piece *piece;
    struct trace_decoder *decoder;
    struct trace_health health; /* over all its pieces */
    uint64_t batches;           /* that it has begun */
    struct trace_batch batch;
    uint32_t under_stack[8]; /* zeros, so that the top entries can be compared at any depth */
    uint32_t stack[RETURN_STACK_SLACK];
};

/* For a recording that has instruction trace. */
bool walk_setup_init(struct walk_setup *setup, const struct recording *recording, struct program *program,
                     enum timing timing);
void walk_setup_free(struct walk_setup *setup);

/* For a zeroed walker, which is too large for the stack. False when memory is out; it can be freed either
 * way. */
bool walker_init(struct walker *walker, const struct walk_setup *setup, struct atlas *atlas,
                 const struct walk_observer *observer, void *observer_context);
void walker_free(struct walker *walker);

void walker_start(struct walker *walker, const struct trace_piece *piece);
/* Runs one block, or takes one mark, or fetches the next batch. False at the end of the piece. */
bool walker_move(struct walker *walker);

/* Whose trace a piece holds at a time. `context_tid` is what CoreSight said, or NO_ID. */
struct thread_id thread_running(const struct program *program, const struct trace_piece *piece,
                                int32_t context_tid, uint64_t time_ns);

static inline const struct block *walker_block(const struct walker *walker, uint32_t block)
{
    return graph_at(&walker->space.atlas->graph, block);
}
