#include "view/durations.h"

#include "view/table.h"

#include <inttypes.h>

enum { NS_PER_SECOND = 1000000000, LONGEST_BAR = 40, BUCKET_COLUMNS = 4, CALL_COLUMNS = 6 };

static void add_empty_cells(struct table *table, size_t count)
{
    while (count--)
        table_empty(table);
}

static void add_bucket_columns(struct table *table, bool timed)
{
    table_columns(table, timed ? "from_ns" : "from_instructions", timed ? "to_ns" : "to_instructions",
                  "calls", "percent");
}

static void add_call_columns(struct table *table)
{
    table_columns(table, "duration_ns", "instructions", "tid", "first_instruction", "time_range", "function");
}

static void add_bar(struct table *table, uint64_t calls, uint64_t most)
{
    static const char bar[LONGEST_BAR + 1] = "########################################";
    table_text(table, bar + LONGEST_BAR - (calls * LONGEST_BAR + most - 1) / most);
}

static void add_buckets(struct table *table, const struct call_durations *durations, enum taken_format format)
{
    uint64_t most = 0, left = durations->calls;
    for (size_t bits = 0; bits < DURATION_BUCKETS; bits++)
        most = MAX(most, durations->buckets[bits]);
    for (size_t bits = 0; left && most; left -= durations->buckets[bits++]) {
        uint64_t calls = durations->buckets[bits], from = bits ? (uint64_t)1 << (bits - 1) : 0;
        if (!calls && left == durations->calls)
            continue;
        table_count(table, from);
        table_count(table, from ? 2 * from - 1 : 0);
        table_count(table, calls);
        table_percent(table, (double)calls, (double)durations->calls);
        if (format == TAKEN_FORMAT_TEXT)
            add_bar(table, calls, most);
        add_empty_cells(table, format == TAKEN_FORMAT_CSV ? CALL_COLUMNS : 0);
    }
}

static void add_call(struct table *table, const struct call_sums *sums, const struct timed_call *call)
{
    uint64_t from = call->start.time_ns, to = call->end.time_ns;
    if (sums->timed)
        table_count(table, call->duration);
    else
        table_empty(table);
    table_count(table, call->end.instructions - call->start.instructions);
    table_id(table, call->thread.tid);
    table_count(table, call->start.instructions);
    if (sums->timed)
        table_format(table, "%" PRIu64 ".%09" PRIu64 ",%" PRIu64 ".%09" PRIu64, from / NS_PER_SECOND,
                     from % NS_PER_SECOND, to / NS_PER_SECOND, to % NS_PER_SECOND);
    else
        table_empty(table);
    table_text(table, sums->functions.list.items[call->function]->name);
}

static void write_text(const struct call_sums *sums, const struct table *histogram,
                       const struct table *slowest, bool colour, struct writer *writer)
{
    const struct call_durations *durations = &sums->durations;
    write_grouped(writer, durations->calls);
    write_string(writer, durations->calls == 1 ? " whole call of " : " whole calls of ");
    write_grouped(writer, durations->total / durations->calls);
    write_string(writer,
                 sums->timed ? " ns on average" : " instructions on average (the trace has no timestamps)");
    if (durations->incomplete) {
        write_string(writer, ", and ");
        write_grouped(writer, durations->incomplete);
        write_string(writer, " whose start or end is not in the trace");
    }
    write_string(writer, "\n\n");
    table_write(histogram, TAKEN_FORMAT_TEXT, colour, writer);
    write_string(writer, sums->timed ? "\nThe slowest; `taken timeline --time RANGE` draws one\n\n"
                                     : "\nThe slowest\n\n");
    table_write(slowest, TAKEN_FORMAT_TEXT, colour, writer);
}

static void write_object(const struct call_sums *sums, const struct table *histogram,
                         const struct table *slowest, struct writer *writer)
{
    const struct call_durations *durations = &sums->durations;
    write_format(writer,
                 "{\"unit\": \"%s\", \"calls\": %" PRIu64 ", \"incomplete\": %" PRIu64 ", \"total\": %" PRIu64
                 ",\n\"histogram\": ",
                 sums->timed ? "ns" : "instructions", durations->calls, durations->incomplete,
                 durations->total);
    table_write(histogram, TAKEN_FORMAT_JSON, false, writer);
    write_string(writer, ",\n\"slowest\": ");
    table_write(slowest, TAKEN_FORMAT_JSON, false, writer);
    write_string(writer, "}\n");
}

bool write_durations(const struct call_sums *sums, enum taken_format format, bool colour,
                     struct writer *writer)
{
    /* CSV has room for one table, so there the calls follow the buckets, in columns of their own. */
    struct table histogram = { 0 }, separate = { 0 },
                 *slowest = format == TAKEN_FORMAT_CSV ? &histogram : &separate;
    add_bucket_columns(&histogram, sums->timed);
    if (format == TAKEN_FORMAT_TEXT)
        table_column(&histogram, "histogram");
    add_call_columns(slowest);
    add_buckets(&histogram, &sums->durations, format);
    vec_each(call, &sums->durations.slowest) {
        add_empty_cells(slowest, slowest == &histogram ? BUCKET_COLUMNS : 0);
        add_call(slowest, sums, call);
    }
    bool ok = !histogram.out_of_memory && !separate.out_of_memory;
    if (ok && format == TAKEN_FORMAT_TEXT)
        write_text(sums, &histogram, slowest, colour, writer);
    else if (ok && format == TAKEN_FORMAT_JSON)
        write_object(sums, &histogram, slowest, writer);
    else if (ok)
        table_write(&histogram, format, false, writer);
    table_free(&histogram);
    table_free(&separate);
    return ok;
}
