/* cs_etm perf.data: its descriptions, trace IDs, threads, times and losses. */
#include "coresight/support/etm_writer.h"

#include "support/perf_builder.h"
#include "support/test.h"
#include "trace/decoder.h"

#define ETMV3 0x3030303030303030
#define ETMV4 0x4040404040404040
#define ETE 0x5050505050505050
#define CPUS(count) ((uint64_t)8 << 32 | (count))
#define REGISTERS(configr, id) configr, id, 0x28000ea1, 0x4100f403, 0x1088, 0, 0xcc

static void start(struct perf_builder *builder, const uint64_t *info, size_t count)
{
    builder_start(
        builder, "etm.data",
        &(struct builder_setup){ TRACE_CORESIGHT, .per_cpu = true, .info = info, .info_count = count });
}

static void every_version_is_read(void **state)
{
    (void)state;
    static const uint64_t v0[] = { 0,    CPUS(2), 0,          ETMV3, 0, 0,
                                   0x10, 0,       0x410cf250, ETMV4, 1, REGISTERS(0x41, 0x12) };
    static const uint64_t v1[] = {
        1,          CPUS(3), 0,  ETE,   0, 8, REGISTERS(1, 0x10), 0x47724a13, ETE, 1, 10, REGISTERS(1, 0x12),
        0x47705a13, 1,       99, ETMV4, 2, 8, REGISTERS(1, 0x14), 1
    };
    struct perf_builder builder;
    struct opened opened;
    start(&builder, v0, LENGTH_OF(v0));
    opened_open(&opened, builder_finish(&builder));
    const struct coresight_source *sources = opened.recording.coresight.items;
    assert_string_equal(sources[0].name, "ETMv3");
    assert_true(sources[1].protocol == CORESIGHT_ETMV4 && sources[1].cpu == 1 && sources[1].trace_id == 0x12);
    assert_true(sources[1].trcconfigr == 0x41 && sources[1].trcidr2 == 0x1088);
    opened_close(&opened);

    start(&builder, v1, LENGTH_OF(v1));
    opened_open(&opened, builder_finish(&builder));
    sources = opened.recording.coresight.items;
    assert_true(sources[0].protocol == CORESIGHT_ETMV4 && sources[1].protocol == CORESIGHT_ETE);
    assert_true(sources[2].trace_id == 0x14 && !sources[2].timestamps_convert);
    opened_close(&opened);
}

static void a_short_or_newer_description_is_refused(void **state)
{
    (void)state;
    static const uint64_t infos[][6] = { { 1, CPUS(1), 0, ETMV4, 0, 7 }, { 3, CPUS(0) } };
    static const enum taken_cause causes[] = { TAKEN_BAD_FORMAT, TAKEN_UNSUPPORTED };
    for (size_t i = 0; i < LENGTH_OF(infos); i++) {
        struct perf_builder builder;
        struct taken_error err;
        start(&builder, infos[i], LENGTH_OF(infos[i]));
        assert_null(taken_input_open(builder_finish(&builder), NULL, &err));
        assert_int_equal(err.cause, causes[i]);
    }
}

/* What the batches of all pieces hold. */
struct summary {
    uint64_t bits_by_cpu[4], gaps[GAP_CAUSES];
    int32_t tid;
    uint64_t sync_time_ns;
};

static void add_events(struct summary *summary, const struct trace_batch *batch)
{
    for (const struct trace_event *event = batch->events; event < batch->events + batch->event_count;
         event++) {
        if (event->kind == EVENT_GAP)
            summary->gaps[event->value]++;
        summary->tid = event->kind == EVENT_CONTEXT ? (int32_t)event->value : summary->tid;
        summary->sync_time_ns = event->kind == EVENT_SYNC ? event->time_ns : summary->sync_time_ns;
    }
}

static struct summary summarise(struct opened *opened, struct perf_builder *builder)
{
    static struct trace_batch batch;
    struct summary summary = { 0 };
    piece_list pieces = { 0 };
    opened_open(opened, builder_finish(builder));
    struct trace_decoder *decoder = coresight_protocol.create(&opened->recording);
    assert_true(coresight_protocol.split(&opened->recording, 32, &pieces));
    vec_each(piece, &pieces) {
        coresight_protocol.start(decoder, piece, &(struct decode_options){ 0 });
        while (coresight_protocol.next(decoder, &batch)) {
            summary.bits_by_cpu[piece->cpu] += batch.bit_count;
            add_events(&summary, &batch);
        }
    }
    coresight_protocol.destroy(decoder);
    vec_free(&pieces);
    return summary;
}

static byte_list trace_of(unsigned atoms)
{
    struct etm_writer writer = { 0 };
    put_sync(&writer, 0);
    put_context_address(&writer, 0x1000, 77);
    put_number(&writer, 0x02, 5000);
    for (unsigned i = 0; i < atoms; i++)
        put_atom(&writer, i % 3);
    flush_atoms(&writer);
    return writer.bytes;
}

static byte_list framed_trace(const unsigned *atoms, size_t count, uint8_t first_id)
{
    byte_list sources[3] = { 0 };
    for (size_t i = 0; i < count; i++)
        sources[i] = trace_of(atoms[i]);
    byte_list frames = frames_of(sources, count, first_id, false, &(uint64_t){ 1 });
    for (size_t i = 0; i < count; i++)
        vec_free(&sources[i]);
    return frames;
}

static void add_trace(struct perf_builder *builder, int32_t cpu, byte_list bytes, uint64_t flags)
{
    builder_trace(builder, cpu, bytes.items, bytes.count, flags, 9000);
    vec_free(&bytes);
}

static void hardware_ids_hold_within_a_sink(void **state)
{
    (void)state;
    static const uint64_t info[] = { 2,
                                     CPUS(3),
                                     0,
                                     ETMV4,
                                     0,
                                     8,
                                     REGISTERS(0x841, 0x10),
                                     1,
                                     ETMV4,
                                     1,
                                     8,
                                     REGISTERS(0x841, 0x12),
                                     1,
                                     ETMV4,
                                     2,
                                     8,
                                     REGISTERS(0x841, 0x14),
                                     1 };
    const uint64_t minor_1 = (uint64_t)1 << 56, ids[] = { minor_1 | 0xa01, minor_1 | 0xa02, minor_1 | 0xb01 };
    struct perf_builder builder;
    struct opened opened;
    start(&builder, info, LENGTH_OF(info));
    add_trace(&builder, 0, framed_trace((unsigned[]){ 100, 200, 50 }, 3, 1), 0);
    add_trace(&builder, 2, framed_trace((unsigned[]){ 300 }, 1, 1), 0);
    for (int32_t cpu = 0; cpu < 3; cpu++)
        perf_writer_kernel_record(&builder.writer, PERF_RECORD_AUX_OUTPUT_HW_ID, 0, &ids[cpu], sizeof *ids,
                                  &(struct perf_origin){ 1, 1, cpu, 10, 0 });
    struct summary summary = summarise(&opened, &builder);
    assert_memory_equal(summary.bits_by_cpu, ((uint64_t[]){ 100, 200, 300, 0 }), sizeof summary.bits_by_cpu);
    assert_int_equal(warning_count(&opened.warnings, "coresight-source-unknown"), 1);
    assert_int_equal(summary.tid, 77);
    assert_int_equal(summary.sync_time_ns, 5000);
    opened_close(&opened);
}

static void without_a_clock_the_aux_record_gives_the_time(void **state)
{
    (void)state;
    static const uint64_t info[] = { 1, CPUS(1), 0, ETMV4, 0, 7, REGISTERS(0x801, 0x10) };
    struct perf_builder builder;
    struct opened opened;
    start(&builder, info, LENGTH_OF(info));
    add_trace(&builder, 0, trace_of(40), PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
    struct summary summary = summarise(&opened, &builder);
    assert_true(summary.bits_by_cpu[0] == 40 && summary.sync_time_ns == 9000 && summary.tid == NO_ID);
    opened_close(&opened);
}

static void a_timestamp_of_zero_is_no_time(void **state)
{
    (void)state;
    static const uint64_t info[] = { 1, CPUS(1), 0, ETMV4, 0, 8, REGISTERS(0x801, 0x10), 1 };
    struct etm_writer writer = { 0 };
    put_sync(&writer, 0);
    put_number(&writer, 0x02, 0);
    put_context_address(&writer, 0x1000, 77);
    struct perf_builder builder;
    struct opened opened;
    start(&builder, info, LENGTH_OF(info));
    add_trace(&builder, 0, writer.bytes, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
    assert_int_equal(summarise(&opened, &builder).sync_time_ns, 9000);
    opened_close(&opened);
}

static void losses_become_gaps(void **state)
{
    (void)state;
    static const uint32_t barrier[] = { 0x7fffffff, 0x7fffffff, 0x7fffffff, 0x7fffffff };
    struct perf_builder builder;
    struct opened opened;
    start(&builder, NULL, 0);
    byte_list before = framed_trace((unsigned[]){ 100 }, 1, 0x10),
              after = framed_trace((unsigned[]){ 30 }, 1, 0x10);
    assert_true(vec_append(&before, (const uint8_t *)barrier, sizeof barrier) &&
                vec_append(&before, after.items, after.count));
    add_trace(&builder, 0, before, 0);
    add_trace(&builder, 0, after, PERF_AUX_FLAG_TRUNCATED);
    byte_list overflowing = trace_of(5);
    assert_true(vec_append(&overflowing, ((const uint8_t[]){ 0x00, 0x05, 0xff }), 3));
    add_trace(&builder, 0, overflowing, PERF_AUX_FLAG_CORESIGHT_FORMAT_RAW);
    struct summary summary = summarise(&opened, &builder);
    assert_int_equal(summary.bits_by_cpu[0], 165);
    assert_memory_equal(summary.gaps, ((uint64_t[GAP_CAUSES]){ [GAP_OVERFLOW] = 1, [GAP_LOST_DATA] = 2 }),
                        sizeof summary.gaps);
    opened_close(&opened);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_is_read),
        cmocka_unit_test(a_short_or_newer_description_is_refused),
        cmocka_unit_test(hardware_ids_hold_within_a_sink),
        cmocka_unit_test(without_a_clock_the_aux_record_gives_the_time),
        cmocka_unit_test(a_timestamp_of_zero_is_no_time),
        cmocka_unit_test(losses_become_gaps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
