#include "pt/support/oracles.h"

#include "support/perf_builder.h"
#include "support/test.h"

#include <inttypes.h>

#define fail_simulation(simulation, format, ...)                                                             \
    fail_msg("seed %" PRIu64 ", features %#x: " format, (simulation)->seed, (simulation)->features,          \
             __VA_ARGS__)

struct executions executions_new(const struct simulation *simulation)
{
    struct executions executions = { 0 };
    for (int process = 0; process < PROCESSES; process++) {
        for (enum unit unit = 0; unit < UNITS; unit++) {
            executions.of[process][unit] = calloc(simulation->units[unit].operations.count, sizeof(uint64_t));
            assert_non_null(executions.of[process][unit]);
        }
    }
    return executions;
}

void executions_free(struct executions *executions)
{
    for (int process = 0; process < PROCESSES; process++)
        for (enum unit unit = 0; unit < UNITS; unit++)
            free(executions->of[process][unit]);
}

static void add_executions(struct executions *executions, unsigned process, struct place place,
                           uint64_t count)
{
    assert_true(process < PROCESSES);
    executions->of[place.unit == UNIT_KERNEL ? 0 : process][place.unit][place.index] += count;
    executions->total += count;
}

void executions_add_path(struct executions *executions, const struct simulation *simulation, size_t from,
                         size_t to)
{
    for (size_t i = from; i < to; i++)
        add_executions(executions, simulation->path.items[i].process, simulation->path.items[i].place, 1);
}

void assert_executions(const struct simulation *simulation, const char *who, const struct executions *found,
                       const struct executions *least, const struct executions *most)
{
    for (int process = 0; process < PROCESSES; process++) {
        for (struct place at = { 0 }; at.unit < UNITS; at.unit++) {
            for (at.index = 0; at.index < simulation->units[at.unit].operations.count; at.index++) {
                uint64_t count = found->of[process][at.unit][at.index],
                         low = least->of[process][at.unit][at.index];
                if (count < low || (most && count > most->of[process][at.unit][at.index]))
                    fail_simulation(simulation,
                                    "%s counts %" PRIu64 " at %#" PRIx64 " in process %d, against %" PRIu64,
                                    who, count, place_address(simulation, at), process, low);
            }
        }
    }
}

static int read_code(uint8_t *buffer, size_t size, const struct pt_asid *asid, uint64_t ip, void *context)
{
    (void)asid;
    const struct simulation *simulation = context;
    for (const struct random_code *code = simulation->units; code < simulation->units + UNITS; code++) {
        uint64_t offset = ip - code->address;
        if (offset < code->bytes.count) {
            size = MIN(size, code->bytes.count - offset);
            memcpy(buffer, code->bytes.items + offset, size);
            return (int)size;
        }
    }
    return -pte_nomap;
}

static struct pt_insn_decoder *open_libipt(const struct simulation *simulation)
{
    const struct random_code *main_code = &simulation->units[UNIT_MAIN];
    struct pt_config config = {
        .size = sizeof config,
        .begin = simulation->tracer.bytes.items,
        .end = simulation->tracer.bytes.items + simulation->tracer.bytes.count,
        .cpu = { pcv_intel, 6, (uint8_t)simulation_cpu_model(simulation), 0 },
        .addr_filter = { .config.addr_cfg = (simulation->features & WITH_FILTER) != 0,
                         .addr0_a = main_code->address,
                         .addr0_b = main_code->address + main_code->traced_size - 1 },
    };
    assert_int_equal(pt_cpu_errata(&config.errata, &config.cpu), 0);
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
    assert_int_equal(pt_image_set_callback(pt_insn_get_image(decoder), read_code, (void *)simulation), 0);
    return decoder;
}

void assert_libipt_follows(const struct simulation *simulation)
{
    struct pt_insn_decoder *decoder = open_libipt(simulation);
    size_t followed = 0;
    int status = pt_insn_sync_forward(decoder);
    while (status >= 0) {
        struct pt_event event;
        struct pt_insn instruction = { .iclass = ptic_error };
        status = status & pts_event_pending ? pt_insn_event(decoder, &event, sizeof event)
                                            : pt_insn_next(decoder, &instruction, sizeof instruction);
        if (instruction.iclass == ptic_error)
            continue;
        if (followed == simulation->path.count ||
            instruction.ip != place_address(simulation, simulation->path.items[followed++].place))
            fail_simulation(simulation, "libipt strays to %#" PRIx64 " at instruction %zu", instruction.ip,
                            followed);
    }
    if (status != -pte_eos || followed != simulation->path.count)
        fail_simulation(simulation, "libipt stops at instruction %zu: %s", followed,
                        pt_errstr(pt_errcode(status)));
    pt_insn_free_decoder(decoder);
}

static void start_recording(struct perf_builder *builder, const struct simulation *simulation)
{
    enum { INFO_WORDS = 17, FILTER_WORDS = 64, PMU_TYPE = 8, SWITCH_RECORDS = 2 };
    uint32_t features = simulation->features;
    bool per_cpu = features & WITH_TWO_PROCESSES;
    uint64_t info[INFO_WORDS + FILTER_WORDS] = {
        PMU_TYPE,
        0,
        1,
        0,
        1,
        BUILDER_PT_TSC,
        BUILDER_PT_NORETCOMP,
        per_cpu ? SWITCH_RECORDS : 0,
        0,
        per_cpu,
        BUILDER_PT_MTC,
        15 << BUILDER_PT_MTC_PERIOD_SHIFT,
        TSC_PER_CRYSTAL_TICK,
        1,
        BUILDER_PT_CYC,
        NOMINAL_RATIO,
    };
    const struct random_code *main_code = &simulation->units[UNIT_MAIN];
    uint64_t *filter_size = &info[INFO_WORDS - 1];
    if (features & WITH_FILTER)
        *filter_size = (uint64_t)snprintf((char *)&info[INFO_WORDS], 8 * FILTER_WORDS, "filter %#x/%#zx@%s",
                                          CODE_FILE_OFFSET, main_code->traced_size, main_code->path);
    char cpu_id[32];
    snprintf(cpu_id, sizeof cpu_id, "GenuineIntel,6,%u,1", simulation_cpu_model(simulation));
    builder_start(
        builder, "simulated.data",
        &(struct builder_setup){
            .format = TRACE_PT,
            .config = BUILDER_PT_TSC | (features & WITH_CYC ? BUILDER_PT_CYC : 0) |
                      (features & WITH_MTC ? BUILDER_PT_MTC | MTC_PERIOD << BUILDER_PT_MTC_PERIOD_SHIFT : 0) |
                      (features & WITH_RETURN_COMPRESSION ? 0 : BUILDER_PT_NORETCOMP),
            .per_cpu = per_cpu,
            .kernel = features & WITH_KERNEL,
            .info = info,
            .info_count = INFO_WORDS + (*filter_size ? *filter_size / 8 + 1 : 0),
            .cpu_id = cpu_id,
        });
}

static void add_sideband(struct perf_builder *builder, const struct simulation *simulation)
{
    builder_exec(builder, FIRST_PID, "first", 1);
    builder_exec(builder, FIRST_PID + 1, "other", 2);
    for (enum unit unit = 0; unit < UNIT_KERNEL; unit++) {
        const struct random_code *code = &simulation->units[unit];
        builder_mmap(builder, FIRST_PID + (unit == UNIT_OTHER_PROCESS), code->address,
                     (code->bytes.count | 0xfff) + 1, CODE_FILE_OFFSET, code->path, 3);
    }
    if (builder->per_cpu)
        builder_switch(builder, 0, FIRST_PID, FIRST_PID, 4);
    vec_each(change, &simulation->switches)
        builder_switch(builder, 0, FIRST_PID + change->process, FIRST_PID + change->process, change->time);
}

const char *simulation_recording(const struct simulation *simulation, const uint8_t *trace, size_t size)
{
    struct perf_builder builder;
    start_recording(&builder, simulation);
    add_sideband(&builder, simulation);
    uint64_t seed = simulation->seed;
    for (size_t at = 0, step; at < size; at += step) {
        step = simulation->seed % 3 ? 1 + random_below(&seed, 3000) : size;
        step = MIN(step, size - at);
        builder_trace(&builder, builder.per_cpu ? 0 : FIRST_PID, trace + at, step, 0,
                      simulation->tracer.tsc + 1);
    }
    return builder_finish(&builder);
}

static enum unit unit_of(const struct simulation *simulation, const struct decoding *decoding, uint32_t image)
{
    const char *path = image_path(program_image(decoding->input->program, image));
    enum unit unit = 0;
    while (unit < UNITS && strcmp(simulation->units[unit].path, path) != 0)
        unit++;
    return unit;
}

static unsigned process_of(const struct count_part *part, enum unit unit)
{
    return part->thread.pid == NO_ID ? unit == UNIT_OTHER_PROCESS : (unsigned)(part->thread.pid - FIRST_PID);
}

static void add_part(struct decoding *decoding, const struct simulation *simulation,
                     const struct count_part *part)
{
    enum unit unit = unit_of(simulation, decoding, part->image);
    vec_each(range, &part->ranges) {
        assert_true(unit < UNITS);
        decoding->cycles += range->cycles;
        uint64_t address = range->address;
        for (unsigned i = 0; i < range->instructions; address += part->lengths.items[range->lengths + i++]) {
            struct place place = { .unit = unit };
            if (random_code_find(&simulation->units[unit], address, &place.index))
                add_executions(&decoding->executions, process_of(part, unit), place, range->count);
            else
                decoding->strays += range->count;
        }
    }
}

void decode_simulation(struct decoding *decoding, const struct simulation *simulation, const char *recording,
                       struct decoding_way way)
{
    const struct random_code *kernel = &simulation->units[UNIT_KERNEL];
    struct taken_input_options input_options = { .size = sizeof input_options,
                                                 .threads = way.threads,
                                                 .images =
                                                     &(struct taken_image){ kernel->path, kernel->address },
                                                 .image_count = 1 };
    struct taken_profile_options options = { .size = sizeof options, .by_thread = way.by_thread };
    struct taken_error err;
    *decoding = (struct decoding){ .executions = executions_new(simulation) };
    decoding->input = taken_input_open(recording, &input_options, &err);
    if (!decoding->input || !flow_count(decoding->input, &options, &way.tuning, &decoding->counts, &err))
        fail_simulation(simulation, "%s", err.message);
    vec_each(part, &decoding->counts.parts)
        add_part(decoding, simulation, part);
    for (int cause = 0; cause < GAP_CAUSES; cause++)
        decoding->gaps += decoding->counts.health.gaps[cause].count;
}

void decoding_free(struct decoding *decoding)
{
    executions_free(&decoding->executions);
    counts_free(&decoding->counts);
    taken_input_close(decoding->input);
}

void assert_edges(const struct simulation *simulation, const struct decoding *decoding)
{
    struct executions taken = executions_new(simulation), found = executions_new(simulation);
    uint64_t true_sum = 0, found_sum = 0;
    vec_each(executed, &simulation->path) {
        add_executions(&taken, executed->process, executed->place, executed->edge_to != 0);
        true_sum += executed->edge_to;
    }
    vec_each(part, &decoding->counts.parts) {
        struct place from = { .unit = unit_of(simulation, decoding, part->image) };
        vec_each(edge, &part->edges) {
            assert_true(random_code_find(&simulation->units[from.unit], edge->from, &from.index));
            add_executions(&found, process_of(part, from.unit), from, edge->count);
            found_sum += edge->to * edge->count;
        }
    }
    assert_executions(simulation, "the list of edges", &found, &taken, &taken);
    assert_int_equal(found_sum, true_sum);
    executions_free(&taken);
    executions_free(&found);
}
