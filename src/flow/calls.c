#include "flow/calls.h"

#include "base/error.h"
#include "flow/replay.h"

enum { PACE_BITS = 16, USUAL_PACE = 1 << PACE_BITS }; /* a pace is ns for each instruction, in fixed point */

static const struct warning_kind deep_calls = { "stack-too-deep", NULL, false };

static const char *const gap_names[GAP_CAUSES] = {
    [GAP_OVERFLOW] = "[gap: overflow]",        [GAP_LOST_DATA] = "[gap: lost trace]",
    [GAP_BAD_PACKET] = "[gap: damaged trace]", [GAP_TRUNCATED] = "[gap: damaged trace]",
    [GAP_NO_SYNC] = "[gap: no sync point]",    [GAP_UNKNOWN_PATH] = "[gap: unknown path]",
    [GAP_NO_MAPPING] = "[gap: unmapped code]", [GAP_NO_CODE] = "[gap: missing code]",
    [GAP_MISMATCH] = "[gap: mismatched code]",
};

struct thread_calls {
    struct call_stack stack;
    uint64_t pace;    /* between the last two timestamps that had tracing on throughout */
    bool ran_to_time; /* tracing was on when the last timestamp came */
};

struct follower {
    struct call_tracker tracker;
    struct taken_selection selection;
    bool timed;
    VEC(struct thread_calls *) threads;
};

/* The clocks at the start of a span, and how they go on. */
struct pacing {
    struct moment start;
    uint64_t pace;
};

static struct thread_calls *thread_of(struct follower *follower, const struct replay_context *context)
{
    if (!vec_cover(&follower->threads, context->thread_index))
        return NULL;
    struct thread_calls **thread = &follower->threads.items[context->thread_index];
    if (!*thread && (*thread = calloc(1, sizeof **thread))) {
        (*thread)->stack.thread = context->thread;
        (*thread)->pace = USUAL_PACE;
    }
    return *thread;
}

static struct pacing pace_span(struct thread_calls *thread, const struct replay_context *context)
{
    struct pacing pacing = { thread->stack.now, thread->pace };
    pacing.start.time_ns = MAX(pacing.start.time_ns, context->time_ns);
    uint64_t left_ns = context->next_time_ns - MIN(context->next_time_ns, pacing.start.time_ns);
    uint64_t even = (MIN(left_ns, UINT32_MAX) << PACE_BITS) / context->instructions_to_next_time;
    bool uninterrupted = context->runs_to_next_time;
    if (uninterrupted && thread->ran_to_time)
        pacing.pace = thread->pace = even;
    else if (context->next_time_ns > context->time_ns)
        pacing.pace = MIN(even, pacing.pace);
    thread->ran_to_time = uninterrupted;
    return pacing;
}

static struct moment moment_after(const struct pacing *pacing, uint64_t instructions)
{
    return (struct moment){ pacing->start.instructions + instructions,
                            pacing->start.time_ns + (instructions * pacing->pace >> PACE_BITS) };
}

static bool in_range(const struct follower *follower, uint64_t time_ns)
{
    return time_ns >= follower->selection.from_ns &&
           (!follower->selection.until_ns || time_ns < follower->selection.until_ns);
}

static bool follow_leg(struct follower *follower, struct call_stack *stack, const struct address_space *space,
                       const struct leg *leg, const struct pacing *pacing, uint64_t done)
{
    for (uint32_t i = 0; i < leg->stride->count; i++) {
        const struct hop *hop = &leg->stride->hops[i];
        if (UNLIKELY(!call_stack_running(stack))) {
            stack->now = moment_after(pacing, done);
            if (!call_stack_run(&follower->tracker, stack, space, hop->address + leg->bias))
                return false;
        }
        done += hop->instructions;
        struct branch branch = leg_branch(leg, i);
        bool plain_jump =
            !(branch.flags & (TAKEN_BRANCH_CALL | TAKEN_BRANCH_RETURN | TAKEN_BRANCH_TRACE_END));
        if (!(branch.flags & HOP_LEAVES) || (plain_jump && call_stack_stays(stack, branch.to)))
            continue;
        stack->now = moment_after(pacing, done);
        if (!call_stack_branch(&follower->tracker, stack, space, &branch))
            return false;
    }
    return true;
}

static bool run(void *observer, const struct replay_context *context, const struct leg *legs, size_t count)
{
    struct follower *follower = observer;
    struct thread_calls *thread = context->selected ? thread_of(follower, context) : NULL;
    if (!thread)
        return !context->selected;
    struct pacing pacing =
        follower->timed ? pace_span(thread, context) : (struct pacing){ .start = thread->stack.now };
    bool whole_time = !follower->selection.from_ns && !follower->selection.until_ns;
    uint64_t done = 0, done_in_range = 0;
    for (const struct leg *leg = legs; leg < legs + count; done += leg++->instructions) {
        if (!whole_time && !in_range(follower, moment_after(&pacing, done).time_ns))
            continue;
        if ((leg->flags & HOP_LEAVES || UNLIKELY(!call_stack_running(&thread->stack))) &&
            !follow_leg(follower, &thread->stack, &context->space, leg, &pacing, done))
            return false;
        done_in_range = done + leg->instructions;
    }
    if (done_in_range || !thread->stack.frames.count)
        thread->stack.now = moment_after(&pacing, done_in_range ? done_in_range : done);
    return true;
}

static bool take_event(void *observer, const struct replay_context *context, const struct path_event *event)
{
    struct follower *follower = observer;
    if (!context->selected || (event->kind != PATH_BRANCH && event->kind != PATH_GAP))
        return true;
    struct thread_calls *thread = thread_of(follower, context);
    if (!thread)
        return false;
    struct call_stack *stack = &thread->stack;
    uint64_t time_ns = MAX(stack->now.time_ns, context->time_ns);
    if (!in_range(follower, time_ns))
        return true;
    thread->ran_to_time = false;
    /* A gap starts with the last instruction before it, though it is found later. It lasts until code runs,
     * since tracing may start again in code that is still missing. */
    if (event->kind == PATH_GAP) {
        stack->now.time_ns = stack->frames.count || stack->gap ? stack->now.time_ns : time_ns;
        call_stack_gap(stack, gap_names[event->value],
                       event->value == GAP_NO_CODE || event->value == GAP_NO_MAPPING);
    }
    stack->now.time_ns = time_ns;
    struct branch branch = event_branch(event);
    return stack->gap || call_stack_branch(&follower->tracker, stack, &context->space, &branch);
}

static bool end_stacks(struct follower *follower)
{
    vec_each(thread, &follower->threads)
        if (*thread && !call_stack_end(&follower->tracker, &(*thread)->stack))
            return false;
    return true;
}

bool calls_follow(struct taken_input *input, const struct taken_selection *selection,
                  struct functions *functions, const struct call_observer *observer, struct taken_error *err)
{
    static const struct replay_observer replay_observer = { run, take_event };
    struct follower follower = {
        .tracker = { .observer = *observer, .functions = functions },
        .selection = selection ? *selection : (struct taken_selection){ 0 },
        .timed = replay_is_timed(&input->recording),
    };
    struct replay_request request = { .selection = &follower.selection, .for_calls = true };
    (void)fail_no_memory(err);
    bool ok = places_init(&follower.tracker.places, input->program) &&
              replay_run(input, &request, &replay_observer, &follower, err) && end_stacks(&follower);
    if (follower.tracker.hidden_calls)
        warnings_add(&input->warnings, &deep_calls, follower.tracker.hidden_calls,
                     "a call that is over %d deep counts as part of its caller", DEEPEST_STACK);
    vec_each(thread, &follower.threads) {
        if (*thread)
            call_stack_free(&(*thread)->stack);
        free(*thread);
    }
    vec_free(&follower.threads);
    places_free(&follower.tracker.places);
    return ok;
}

void calls_warn_of_invented_time(struct taken_input *input)
{
    static const struct warning_kind invented = { "emulated-time", "record on hardware to measure them",
                                                  false };
    if (input->recording.emulated)
        warnings_add(&input->warnings, &invented, 1, "the recording is emulated, so its times are invented");
}
