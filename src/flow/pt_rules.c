/* How PT's bits and targets move through x86 code: SDM volume 3, "Trace Packets and Data Types". */
#include "flow/rules.h"

static bool only_tells_time(const struct trace_batch *batch, const struct trace_mark *mark)
{
    if (mark->kind != MARK_EVENT)
        return mark->kind == MARK_TICK;
    const struct trace_event *event = &batch->events[mark->value];
    return event->kind == EVENT_TIME ||
           ((event->kind == EVENT_POWER || event->kind == EVENT_PAGING) && !event->has_address);
}

/* A deferred target lies beyond bits that are still to be used, and perhaps beyond marks of time. How far
 * beyond is not checked, since a step cannot check it, and both must agree even on damaged trace. */
static uint32_t take_deferred_target(struct walker *walker)
{
    struct trace_mark *mark = walker_next_mark(walker);
    while (only_tells_time(&walker->batch, mark))
        mark++;
    if (mark->kind != MARK_TARGET)
        return BLOCK_NONE;
    mark->kind = MARK_TICK;
    walker->deferred_mark = (uint32_t)(mark - walker->batch.marks) + 1;
    walker->idle.moves = 0;
    return space_block(&walker->space, mark->value, walker->isa);
}

static void leave_for_target(struct walker *walker)
{
    if (walker_has_bit(walker)) {
        uint32_t next = take_deferred_target(walker);
        if (next)
            walker_leave(walker, true, next);
        else
            walker_lose(walker, GAP_MISMATCH);
        return;
    }
    walker_leave(walker, true, space_block(&walker->space, walker_next_mark(walker)->value, walker->isa));
    walker->mark++;
}

static void leave_by_return(struct walker *walker)
{
    uint32_t caller = walker_pop(walker);
    if (!walker_has_bit(walker)) {
        leave_for_target(walker);
    } else if (!walker_take_bit(walker) || (!caller && walker->stack_complete)) {
        walker_lose(walker, GAP_MISMATCH);
    } else {
        walker_leave(walker, true, caller);
        if (!caller)
            walker_lose(walker, GAP_UNKNOWN_PATH);
    }
}

void pt_run_block(struct walker *walker)
{
    enum block_ending ending = walker_block(walker, walker->block)->ending;
    if (ending == ENDING_INDIRECT) {
        leave_for_target(walker);
    } else if (ending == ENDING_RETURN) {
        leave_by_return(walker);
    } else if (walker_has_bit(walker)) {
        bool taken = walker_take_bit(walker);
        walker_leave(walker, taken, space_next(&walker->space, walker->block, taken));
    } else {
        walker_lose(walker, GAP_MISMATCH);
    }
}

/* Whether tracing ends on reaching `block`. Erratum SKL014 leaves the address out of the TIP.PGD, and then
 * only the recorded filter can tell. */
static bool stops_at(struct walker *walker, const struct trace_event *event, uint32_t block)
{
    uint64_t address = space_address(&walker->space, block);
    if (event->has_address)
        return address == event->address;
    return address_filter_excludes(&walker->setup->filter, &walker->space, address);
}

static void stop_at_branch(struct walker *walker, const struct trace_event *event)
{
    enum block_ending ending = walker_block(walker, walker->block)->ending;
    if (ending == ENDING_RETURN)
        walker_pop(walker);
    if (ending != ENDING_BIT) {
        uint32_t next =
            event->has_address ? space_block(&walker->space, event->address, walker->isa) : BLOCK_NONE;
        walker_leave(walker, true, next);
        return;
    }
    uint32_t target = space_next(&walker->space, walker->block, true);
    bool taken = stops_at(walker, event, target);
    walker_leave(walker, taken, taken ? target : BLOCK_NONE);
}

void pt_stop(struct walker *walker, const struct trace_event *event)
{
    while (walker->block) {
        const struct block *block = walker_block(walker, walker->block);
        bool direct = block->ending == ENDING_DIRECT;
        if (!block->instructions) {
            walker_lose_code(walker);
        } else if (block->ending > ENDING_DIRECT) {
            stop_at_branch(walker, event);
            break;
        } else {
            walker_run_silent(walker);
            if (direct && walker->block && stops_at(walker, event, walker->block))
                break;
        }
    }
    walker->block = BLOCK_NONE;
}
