/* The call stack of a thread, worked out from its branches alone.
 *
 * A trace has no stack pointer, so these rules stand in for it. A jump to another function is a tail call,
 * and replaces the frame. An indirect jump into a function further down is a longjmp or an exception, and
 * unwinds to it. A return goes to the frame that expects it. A return past the bottom reveals a caller that
 * was there all along. Where no rule fits, at a switch of stacks and at a gap, the stack ends and a new one
 * begins. */
#pragma once

#include "flow/functions.h"
#include "flow/path.h"

enum { DEEPEST_STACK = 1 << 14 }; /* deeper calls count as part of the frame at this depth */

/* A reading of a thread's two clocks. */
struct moment {
    uint64_t instructions, time_ns;
};

enum frame_kind {
    FRAME_CALL,
    FRAME_TAIL,      /* stands in for the call of a frame that it replaced */
    FRAME_FOUND,     /* already running when the stack began */
    FRAME_INTERRUPT, /* also a system call or a signal handler */
    FRAME_MARKER,
};

struct frame {
    const struct function *function;
    uint64_t return_address; /* 0 if unknown */
    uint64_t low, size;      /* run-time addresses that are known to be the function's */
    struct moment start;
    enum frame_kind kind;
    bool within_setjmp; /* it replaced a frame of setjmp, or one that had */
    uint32_t note;      /* the observer's; 0 at first */
};

struct call_stack {
    struct thread_id thread;
    VEC(struct frame) frames;
    struct moment now, began;
    uint64_t hidden;         /* calls past DEEPEST_STACK */
    uint64_t resume_address; /* where flow should go on after tracing stopped */
    struct map jump_depths;  /* the depth at which setjmp returned to each address */
    /* How to draw a gap is settled at its end. */
    const char *gap; /* NULL outside one */
    struct moment gap_start;
    bool gap_may_return;
    bool ending;    /* the frames that are being left did not return */
    void *observed; /* the observer's */
};

/* Each is about the top frame of `stack`, at its `now`, and false when memory is out or output fails. */
struct call_observer {
    /* `outer`: the frame has been the caller of all frames since the stack began. */
    bool (*enter)(void *context, struct call_stack *stack, bool outer);
    bool (*leave)(void *context, struct call_stack *stack);
    /* The stack has emptied, and what follows is unrelated to it. */
    bool (*end)(void *context, struct call_stack *stack);
    void *context;
};

/* What the stacks of all threads share. */
struct call_tracker {
    struct call_observer observer;
    struct functions *functions;
    struct places places;
    uint64_t hidden_calls;
};

/* False before the first instruction, and while the thread is not traced. */
static inline bool call_stack_running(const struct call_stack *stack)
{
    return !stack->gap && stack->frames.count && vec_last(&stack->frames)->kind != FRAME_MARKER;
}

/* Whether the stack is only the marker of a gap. */
static inline bool call_stack_is_gap(const struct call_stack *stack)
{
    return stack->frames.count && stack->frames.items[0].kind == FRAME_MARKER;
}

/* True if a plain jump to `address` leaves the stack as it is. */
static inline bool call_stack_stays(const struct call_stack *stack, uint64_t address)
{
    return stack->frames.count && address - vec_last(&stack->frames)->low < vec_last(&stack->frames)->size;
}

/* The caller sets `now` before each of these. They are false if the observer was, or memory is out. */
bool call_stack_branch(struct call_tracker *tracker, struct call_stack *stack,
                       const struct address_space *space, const struct branch *branch);
/* For a thread that is not running, and is found at `address` without a branch to it. */
bool call_stack_run(struct call_tracker *tracker, struct call_stack *stack, const struct address_space *space,
                    uint64_t address);
/* Loses the thread until call_stack_run(). The stack then ends where the gap began, unless the gap
 * `may_return`, as missing code does, and flow has come back to an address that a call on the stack returns
 * to. */
void call_stack_gap(struct call_stack *stack, const char *name, bool may_return);
bool call_stack_end(struct call_tracker *tracker, struct call_stack *stack);
void call_stack_free(struct call_stack *stack);
