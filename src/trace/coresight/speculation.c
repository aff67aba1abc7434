#include "trace/coresight/speculation.h"

static struct element *element_at(struct speculation *queue, uint32_t index)
{
    return &queue->ring[(queue->oldest + index) % QUEUED_ELEMENTS];
}

bool speculation_add(struct speculation *queue, const struct element *element)
{
    if (queue->count == QUEUED_ELEMENTS)
        return false;
    *element_at(queue, queue->count++) = *element;
    queue->depth += element->p0_count;
    return true;
}

bool speculation_commit(struct speculation *queue, uint64_t count)
{
    if (count > queue->depth)
        return false;
    queue->depth -= count;
    queue->committed += count;
    return true;
}

/* Everything newer than a cancelled element goes with it, except Trace Info, which did reset the packets. */
bool speculation_cancel(struct speculation *queue, uint64_t count)
{
    if (count > queue->depth)
        return false;
    queue->depth -= count;
    struct element trace_info = { .kind = ELEMENT_NOTHING };
    while (count) {
        struct element *newest = element_at(queue, queue->count - 1);
        if (newest->kind == ELEMENT_TRACE_INFO && trace_info.kind == ELEMENT_NOTHING)
            trace_info = *newest;
        uint32_t cancelled = (uint32_t)MIN(count, newest->p0_count);
        count -= cancelled;
        newest->p0_count -= cancelled;
        queue->count -= !newest->p0_count;
    }
    return trace_info.kind == ELEMENT_NOTHING || speculation_add(queue, &trace_info);
}

/* The addresses after the newest atom were reached by the wrong outcome, so they go. */
bool speculation_mispredict(struct speculation *queue)
{
    uint64_t uncommitted = queue->depth;
    for (uint32_t index = queue->count; uncommitted && index--;) {
        struct element *element = element_at(queue, index);
        if (element->kind == ELEMENT_ATOMS) {
            element->value ^= (uint64_t)1 << (element->p0_count - 1);
            break;
        }
        if (element->kind == ELEMENT_ADDRESS)
            element->kind = ELEMENT_CONTEXT;
        uncommitted -= MIN(uncommitted, element->p0_count);
    }
    return queue->depth;
}

bool speculation_release(struct speculation *queue, struct element *element)
{
    struct element *oldest = element_at(queue, 0);
    if (!queue->count || (oldest->p0_count && !queue->committed))
        return false;
    *element = *oldest;
    element->p0_count = (uint32_t)MIN(oldest->p0_count, queue->committed);
    queue->committed -= element->p0_count;
    oldest->p0_count -= element->p0_count;
    if (oldest->kind == ELEMENT_ATOMS)
        oldest->value >>= element->p0_count;
    if (!oldest->p0_count && --queue->count)
        queue->oldest++;
    return true;
}

void speculation_clear(struct speculation *queue)
{
    queue->oldest = queue->count = 0;
    queue->depth = queue->committed = 0;
}
