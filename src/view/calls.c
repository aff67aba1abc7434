/* Inclusive counts, callers and call durations. */
#include "flow/calls.h"
#include "base/error.h"
#include "base/options.h"
#include "view/durations.h"
#include "view/table.h"

#include <taken/calls.h>

enum { MOST_SLOWEST = 1000000 };

static int larger_first(const void *left, const void *right)
{
    const struct call_sum *a = left, *b = right;
    if (a->total.instructions != b->total.instructions)
        return COMPARE(b->total.instructions, a->total.instructions);
    if (a->total.time_ns != b->total.time_ns)
        return COMPARE(b->total.time_ns, a->total.time_ns);
    return a->function != b->function ? COMPARE(a->function, b->function) : COMPARE(a->caller, b->caller);
}

static void add_function(struct table *table, const struct call_sums *sums, uint32_t index)
{
    const struct function *function = index == NO_CALLER ? NULL : sums->functions.list.items[index];
    table_text(table, function ? function->name : UNKNOWN_NAME);
    table_text(table, function && function->image ? basename(image_path(function->image)) : NULL);
}

static void add_row(struct table *table, const struct call_sums *sums, const struct call_sum *row)
{
    table_percent(table, (double)row->total.instructions, (double)sums->instructions);
    table_count(table, row->total.instructions);
    table_count(table, row->self_instructions);
    table_count(table, row->calls);
    if (sums->timed)
        table_count(table, row->total.time_ns);
    if (sums->by_caller)
        add_function(table, sums, row->caller);
    add_function(table, sums, row->function);
}

static bool print_sums(struct call_sums *sums, const struct taken_calls_options *options, FILE *stream,
                       struct taken_error *err)
{
    struct table table = { 0 };
    table_columns(&table, "percent", "inclusive", "self", "calls");
    if (sums->timed)
        table_column(&table, "inclusive_ns");
    if (sums->by_caller)
        table_columns(&table, "caller", "caller_binary");
    table_columns(&table, "function", "binary");
    vec_sort(&sums->table.rows, larger_first);
    vec_each(row, &sums->table.rows)
        if (call_sums_chose(sums, row->function) &&
            (!options->limit || table_rows(&table) < options->limit) &&
            100 * (double)row->total.instructions >= options->least_percent * (double)sums->instructions)
            add_row(&table, sums, row);
    bool ok = table_print(&table, options->format, options->colour, stream, err);
    table_free(&table);
    return ok;
}

static bool print_durations(const struct call_sums *sums, const struct taken_calls_options *options,
                            FILE *stream, struct taken_error *err)
{
    struct writer writer;
    if (!sums->durations.calls)
        return fail_with(err, TAKEN_EMPTY,
                         "no call of that function lies in the trace from its start to its end");
    writer_start(&writer, stream);
    return (write_durations(sums, options->format, options->colour, &writer) || fail_no_memory(err)) &&
           writer_finish(&writer, err);
}

static bool require_chosen(const struct call_sums *sums, const struct taken_input *input,
                           struct taken_error *err)
{
    vec_each(row, &sums->table.rows)
        if (call_sums_chose(sums, row->function) && sums->instructions)
            return true;
    if (!sums->instructions)
        return fail_at(err, TAKEN_EMPTY, input->recording.path, TAKEN_NO_OFFSET,
                       "no instruction was decoded; check the selection, and see `taken info`");
    return fail_at(err, TAKEN_NOT_FOUND, input->recording.path, TAKEN_NO_OFFSET,
                   "no such function ran; `taken report` lists those that did");
}

bool taken_report_calls(struct taken_input *input, const struct taken_calls_options *options, FILE *stream,
                        struct taken_error *err)
{
    struct taken_calls_options ours;
    if (!options_copy(&ours, sizeof ours, options, err))
        return false;
    struct call_sums sums = {
        .filter = { ours.functions, ours.function_count, ours.binaries, ours.binary_count },
        .by_caller = ours.view == TAKEN_CALLS_CALLERS,
    };
    if (ours.view == TAKEN_CALLS_DURATIONS)
        sums.slowest_count = ours.limit ? MIN(ours.limit, MOST_SLOWEST) : MOST_SLOWEST;
    bool ok = call_sums_build(&sums, input, &ours.selection, err) && require_chosen(&sums, input, err) &&
              (sums.slowest_count ? print_durations(&sums, &ours, stream, err)
                                  : print_sums(&sums, &ours, stream, err));
    if (sums.timed)
        calls_warn_of_invented_time(input);
    call_sums_free(&sums);
    return ok;
}
