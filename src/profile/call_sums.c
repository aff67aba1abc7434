/* Each stack has a table of its own until it ends, since a caller that is revealed late encloses all that the
 * stack has counted. A frame's note is its row there. */
#include "profile/call_sums.h"

#include "flow/replay.h"

static struct call_sum *row_of(struct call_sum_table *table, uint32_t function, uint32_t caller)
{
    uint64_t *row = map_at(&table->row_of, function, caller);
    if (row && !*row && vec_push(&table->rows, (struct call_sum){ .function = function, .caller = caller }))
        *row = table->rows.count;
    return row && *row ? &table->rows.items[*row - 1] : NULL;
}

static void table_release(struct call_sum_table *table)
{
    vec_free(&table->rows);
    map_free(&table->row_of);
}

static bool judge(struct call_sums *sums, const struct function *function)
{
    if (!vec_cover(&sums->verdicts, function->index))
        return false;
    if (sums->verdicts.items[function->index])
        return true;
    bool chosen = function->image ? breakdown_filter_admits(&sums->filter, function->image, function->address)
                                  : !sums->filter.function_count && !sums->filter.binary_count;
    sums->verdicts.items[function->index] = 1 + chosen;
    return true;
}

static struct call_sum_table *table_of(struct call_sums *sums, struct call_stack *stack)
{
    if (!stack->observed && vec_reserve(&sums->growing, 1) &&
        (stack->observed = calloc(1, sizeof(struct call_sum_table))))
        sums->growing.items[sums->growing.count++] = stack->observed;
    return stack->observed;
}

static bool enter(void *context, struct call_stack *stack, bool outer)
{
    struct call_sums *sums = context;
    struct frame *frame = vec_last(&stack->frames);
    struct call_sum_table *table = table_of(sums, stack);
    if (!table || !judge(sums, frame->function))
        return false;
    bool has_caller =
        sums->by_caller && stack->frames.count > 1 && call_sums_chose(sums, frame->function->index);
    struct call_sum *row =
        row_of(table, frame->function->index, has_caller ? frame[-1].function->index : NO_CALLER);
    if (!row)
        return false;
    frame->note = (uint32_t)(row - table->rows.items);
    row->active++;
    row->calls += frame->kind != FRAME_FOUND;
    if (outer) {
        row->total = (struct moment){ 0 };
        row->self_instructions -= stack->now.instructions - frame->start.instructions;
    }
    return true;
}

static int slower_first(const void *left, const void *right)
{
    const struct timed_call *a = left, *b = right;
    if (a->duration != b->duration)
        return COMPARE(b->duration, a->duration);
    return a->start.time_ns != b->start.time_ns ? COMPARE(a->start.time_ns, b->start.time_ns)
                                                : COMPARE(a->start.instructions, b->start.instructions);
}

static void keep_slowest(struct call_sums *sums)
{
    struct call_durations *durations = &sums->durations;
    vec_sort(&durations->slowest, slower_first);
    if (durations->slowest.count > sums->slowest_count) {
        durations->slowest.count = sums->slowest_count;
        durations->threshold = vec_last(&durations->slowest)->duration + 1;
    }
}

static bool time_call(struct call_sums *sums, const struct call_stack *stack, struct moment length)
{
    struct call_durations *durations = &sums->durations;
    const struct frame *frame = vec_last(&stack->frames);
    uint64_t duration = sums->timed ? length.time_ns : length.instructions;
    if (frame->kind == FRAME_FOUND || stack->ending) {
        durations->incomplete++;
        return true;
    }
    durations->calls++;
    durations->total += duration;
    durations->buckets[duration ? 64 - __builtin_clzll(duration) : 0]++;
    if (durations->slowest.count > 2 * sums->slowest_count)
        keep_slowest(sums);
    struct timed_call call = { duration, frame->start, stack->now, stack->thread, frame->function->index };
    return duration < durations->threshold || vec_push(&durations->slowest, call);
}

static bool leave(void *context, struct call_stack *stack)
{
    struct call_sums *sums = context;
    const struct frame *frame = vec_last(&stack->frames);
    struct call_sum *rows = ((struct call_sum_table *)stack->observed)->rows.items, *row = &rows[frame->note];
    struct moment length = { stack->now.instructions - frame->start.instructions,
                             stack->now.time_ns - frame->start.time_ns };
    row->self_instructions += length.instructions;
    if (stack->frames.count > 1)
        rows[frame[-1].note].self_instructions -= length.instructions;
    if (!--row->active) {
        row->total.instructions += length.instructions;
        row->total.time_ns += length.time_ns;
    }
    return !sums->slowest_count || !call_sums_chose(sums, row->function) || time_call(sums, stack, length);
}

static bool end(void *context, struct call_stack *stack)
{
    struct call_sums *sums = context;
    struct call_sum_table *table = stack->observed;
    vec_each(from, &table->rows) {
        struct call_sum *into = row_of(&sums->table, from->function, from->caller);
        if (!into)
            return false;
        into->calls += from->calls;
        into->total.instructions += from->total.instructions;
        into->total.time_ns += from->total.time_ns;
        into->self_instructions += from->self_instructions;
        sums->instructions += from->self_instructions;
    }
    table_release(table);
    return true;
}

bool call_sums_build(struct call_sums *sums, struct taken_input *input,
                     const struct taken_selection *selection, struct taken_error *err)
{
    struct call_observer observer = { enter, leave, end, sums };
    sums->timed = replay_is_timed(&input->recording);
    if (!calls_follow(input, selection, &sums->functions, &observer, err))
        return false;
    keep_slowest(sums);
    return true;
}

void call_sums_free(struct call_sums *sums)
{
    vec_each(table, &sums->growing) {
        table_release(*table);
        free(*table);
    }
    vec_free(&sums->growing);
    vec_free(&sums->verdicts);
    vec_free(&sums->durations.slowest);
    table_release(&sums->table);
    functions_free(&sums->functions);
}
