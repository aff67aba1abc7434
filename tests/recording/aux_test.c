/* From payloads and AUX records to extents. */
#include "support/perf_builder.h"
#include "support/test.h"

enum { TID = 10, STREAM_BYTES = 6000, RAW = PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW };

struct expected_extent {
    size_t start, size; /* in `pattern` */
    uint32_t flags;
};

static uint8_t pattern[STREAM_BYTES];

/* PT with a PSB+ and a unique timestamp every few hundred bytes, and runs of zeros that could pass for
 * padding. */
static void make_trace(uint64_t *seed)
{
    for (size_t at = 0, next_sync = 0; at < sizeof pattern; at++) {
        pattern[at] = random_below(seed, 4) ? (uint8_t)(0x84 + 2 * random_below(seed, 50)) : 0;
        if (at != next_sync || at + 32 > sizeof pattern)
            continue;
        for (size_t i = 0; i < 16; i++)
            pattern[at + i] = i % 2 ? 0x82 : 2;
        pattern[at + 16] = 0x19;
        store_u64(pattern + at + 17, at + 0x101010101);
        pattern[at + 24] = 2;
        pattern[at + 25] = 0x23;
        next_sync = at + 100 + random_below(seed, 200);
        at += 25;
    }
}

static void payload(struct perf_builder *builder, size_t start, size_t size, uint64_t offset)
{
    perf_writer_auxtrace(&builder->writer, &(struct perf_auxtrace){ size, offset, 0, 0, TID, NO_ID },
                         pattern + start);
}

static void span(struct perf_builder *builder, uint64_t offset, uint64_t size, uint64_t flags)
{
    perf_writer_aux(&builder->writer, offset, size, flags,
                    &(struct perf_origin){ TID, TID, NO_ID, 1000 + offset, 0 });
}

static void start(struct perf_builder *builder, enum trace_format format, bool snapshot)
{
    make_trace(&(uint64_t){ 1 });
    builder_start(builder, "aux.data", &(struct builder_setup){ .format = format, .snapshot = snapshot });
}

/* Returns how often trace was reported absent. */
static uint64_t expect_extents(struct perf_builder *builder, const struct expected_extent *expected,
                               size_t count)
{
    struct opened opened;
    opened_open(&opened, builder_finish(builder));
    assert_int_equal(opened.recording.streams.count, 1);
    const struct trace_stream *stream = opened.recording.streams.items;
    assert_int_equal(stream->extents.count, count);
    for (size_t i = 0; i < count; i++) {
        const struct trace_extent *extent = &stream->extents.items[i];
        assert_int_equal(extent->size, expected[i].size);
        assert_int_equal(extent->flags, expected[i].flags);
        assert_memory_equal(extent->data, pattern + expected[i].start, extent->size);
        assert_ptr_equal(extent->data, opened.recording.file.data + extent->file_offset);
    }
    uint64_t absent = warning_count(&opened.warnings, "trace-absent");
    opened_close(&opened);
    return absent;
}

#define EXPECT(builder, ...)                                                                                 \
    expect_extents(builder, (struct expected_extent[]){ __VA_ARGS__ },                                       \
                   LENGTH_OF(((struct expected_extent[]){ __VA_ARGS__ })))

static void padding_is_no_trace(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_PT, false);
    builder_trace(&builder, TID, pattern, 101, 0, 5);
    builder_trace(&builder, TID, pattern + 101, 50, 0, 6);
    EXPECT(&builder, { 0, 101, 0 }, { 101, 50, EXTENT_CONTINUES });
}

static void pt_loses_trace_after_a_truncated_span_and_at_a_jump_in_offsets(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_PT, false);
    span(&builder, 0, 16, 0);
    span(&builder, 16, 24, PERF_AUX_FLAG_TRUNCATED);
    payload(&builder, 0, 96, 0);
    payload(&builder, 200, 64, 200);
    span(&builder, 264, 0, PERF_AUX_FLAG_TRUNCATED);
    EXPECT(&builder, { 0, 40, 0 }, { 40, 56, EXTENT_LOSS_BEFORE },
           { 200, 64, EXTENT_LOSS_BEFORE | EXTENT_LOSS_AFTER });
}

static void spe_extents_carry_the_flags_of_their_spans(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_SPE, false);
    span(&builder, 0, 64, PERF_AUX_FLAG_COLLISION);
    span(&builder, 64, 72, PERF_AUX_FLAG_PARTIAL | PERF_AUX_FLAG_TRUNCATED);
    span(&builder, 136, 64, 0);
    payload(&builder, 0, 200, 0);
    EXPECT(&builder, { 0, 64, EXTENT_COLLISION }, { 64, 72, EXTENT_CONTINUES | EXTENT_PARTIAL },
           { 136, 64, EXTENT_LOSS_BEFORE });
}

static void coresight_has_an_extent_for_each_span(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_CORESIGHT, false);
    span(&builder, 0, 32, 0);
    span(&builder, 32, 0, 0);
    span(&builder, 32, 32, PERF_AUX_FLAG_TRUNCATED);
    span(&builder, 64, 13, RAW | PERF_AUX_FLAG_TRUNCATED);
    span(&builder, 80, 48, RAW);
    payload(&builder, 0, 96, 0);
    payload(&builder, 96, 32, 96);
    span(&builder, 128, 64, RAW);
    assert_int_equal(1, EXPECT(&builder, { 0, 32, 0 }, { 32, 32, EXTENT_LOSS_BEFORE },
                               { 64, 13, EXTENT_UNFORMATTED },
                               { 80, 16, EXTENT_UNFORMATTED | EXTENT_LOSS_BEFORE },
                               { 96, 32, EXTENT_UNFORMATTED | EXTENT_CONTINUES | EXTENT_LOSS_AFTER }));
}

static void an_overwritten_span_ends_at_its_offset_and_counts_once(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_CORESIGHT, true);
    span(&builder, 320, 320, PERF_AUX_FLAG_OVERWRITE);
    payload(&builder, 192, 128, 192);
    span(&builder, 352, 32, PERF_AUX_FLAG_OVERWRITE);
    payload(&builder, 224, 128, 224);
    assert_int_equal(0, EXPECT(&builder, { 192, 128, 0 }, { 320, 32, 0 }));
}

static void windows_that_share_nothing_have_a_gap_between(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_PT, true);
    payload(&builder, 0, 1000, 0);
    payload(&builder, 2000, 1000, 2000);
    EXPECT(&builder, { 0, 1000, 0 }, { 2000, 1000, EXTENT_LOSS_BEFORE });
}

static void a_window_that_only_repeats_adds_nothing(void **state)
{
    (void)state;
    struct perf_builder builder;
    start(&builder, TRACE_PT, true);
    pattern[999] = 0x84;
    payload(&builder, 0, 1000, 0);
    payload(&builder, 0, 1000, 0);
    payload(&builder, 2000, 1000, 2000);
    EXPECT(&builder, { 0, 1000, 0 }, { 2000, 1000, EXTENT_LOSS_BEFORE });
}

/* Returns where the last window ends. Some repeat their predecessor exactly, and offsets may mean nothing. */
static size_t write_overlapping_windows(struct perf_builder *builder, uint64_t *seed, bool as_samples)
{
    enum { WINDOW = 1200 };
    bool true_offsets = random_below(seed, 2);
    for (size_t end = 600;; end += random_below(seed, 4) ? random_below(seed, 700) : 0) {
        end = MIN(end, sizeof pattern);
        size_t start = end - MIN(end, WINDOW - random_below(seed, 8));
        struct sample sample = { .origin = { TID, TID, NO_ID, end, 0 },
                                 .aux = cursor_over(pattern + start, end - start, 0) };
        if (as_samples)
            perf_writer_sample(&builder->writer, &sample);
        else
            payload(builder, start, end - start, true_offsets ? start : 0);
        if (end == sizeof pattern)
            return end;
    }
}

static void overlapping_windows_give_each_byte_once(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 200; round++) {
        uint64_t seed = round;
        bool as_samples = round % 2;
        struct perf_builder builder;
        make_trace(&seed);
        builder_start(&builder, "windows.data",
                      &(struct builder_setup){
                          .format = TRACE_PT, .snapshot = !as_samples, .sample_fields = PERF_SAMPLE_AUX });
        size_t size = write_overlapping_windows(&builder, &seed, as_samples), joined = 0;
        struct opened opened;
        opened_open(&opened, builder_finish(&builder));
        vec_each(extent, &opened.recording.streams.items->extents) {
            assert_int_equal(extent->flags, joined ? EXTENT_CONTINUES : 0);
            assert_memory_equal(extent->data, pattern + joined, MIN(extent->size, size - MIN(joined, size)));
            joined += extent->size;
        }
        assert_in_range(joined, size, size + 7);
        opened_close(&opened);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padding_is_no_trace),
        cmocka_unit_test(pt_loses_trace_after_a_truncated_span_and_at_a_jump_in_offsets),
        cmocka_unit_test(spe_extents_carry_the_flags_of_their_spans),
        cmocka_unit_test(coresight_has_an_extent_for_each_span),
        cmocka_unit_test(an_overwritten_span_ends_at_its_offset_and_counts_once),
        cmocka_unit_test(windows_that_share_nothing_have_a_gap_between),
        cmocka_unit_test(a_window_that_only_repeats_adds_nothing),
        cmocka_unit_test(overlapping_windows_give_each_byte_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
