/* The bounds of getting µops to the back end: predecoder, decoders, µop cache, loop buffer and issue. */
#include "model/body.h"

#include <math.h>

enum { ERRATUM_BOUNDARY = 32, DECODER_LAPS = 24 };

static bool is_taken(const struct operation *operation)
{
    return operation->traits & TRAIT(TAKEN);
}

static uint64_t last_byte(const struct operation *operation)
{
    return operation->address + operation->flow.length - 1;
}

/* The predecoder marks the instructions of one aligned window of bytes at a time. */
struct predecoder {
    const struct pipeline *pipeline;
    uint64_t window;
    unsigned instructions, prefix_stalls;
    double cycles, previous_cycles;
};

static void finish_window(struct predecoder *predecoder)
{
    const struct pipeline *pipeline = predecoder->pipeline;
    double cycles = ceil(predecoder->instructions / pipeline->predecode_width);
    /* A stall overlaps with all but the last cycle of the window before. */
    double stall =
        predecoder->prefix_stalls * pipeline->prefix_stall - MAX(predecoder->previous_cycles - 1, 0);
    predecoder->cycles += cycles + MAX(stall, 0);
    predecoder->previous_cycles = cycles;
    predecoder->instructions = predecoder->prefix_stalls = 0;
}

static void enter_window(struct predecoder *predecoder, uint64_t address)
{
    uint64_t window = address / (uint64_t)predecoder->pipeline->predecode_bytes;
    if (window != predecoder->window)
        finish_window(predecoder);
    predecoder->window = window;
}

/* An instruction that crosses into the next window takes a place in both, if its opcode is in the first. */
static void predecode(struct predecoder *predecoder, const struct operation *operation, uint64_t shift)
{
    enter_window(predecoder, operation->address + shift + operation->opcode_offset);
    uint64_t first_window = predecoder->window;
    predecoder->instructions++;
    predecoder->prefix_stalls += operation->changes_length;
    enter_window(predecoder, last_byte(operation) + shift);
    predecoder->instructions += predecoder->window != first_window;
    if (is_taken(operation))
        finish_window(predecoder);
}

static double predecoder_bound(const struct body *body)
{
    struct predecoder predecoder = { .pipeline = &body->core->pipeline };
    uint64_t size = 0, copies = 1;
    if (predecoder.pipeline->predecode_width < 1 || predecoder.pipeline->predecode_bytes < 1)
        return 0;
    vec_each(operation, &body->operations)
        size += operation->flow.length;
    /* Copies fall differently on the windows, until one starts where the first did. */
    while (body->unrolled && copies * size % (uint64_t)predecoder.pipeline->predecode_bytes)
        copies++;
    uint64_t origin = body->unrolled ? body->operations.items[0].address : 0;
    for (uint64_t copy = 0; copy < copies; copy++)
        for (size_t i = 0; i < body->operations.count; i++)
            if (!body->costs.items[i].is_cached)
                predecode(&predecoder, &body->operations.items[i], copy * size - origin);
    finish_window(&predecoder);
    return predecoder.cycles / (double)copies;
}

/* The cycles in which the microcode sequencer, not the decoders or the µop cache, feeds an instruction. */
static double microcode_cycles(const struct pipeline *pipeline, const struct cost *cost)
{
    if (pipeline->complex_decoder_uops == 0 || cost->decoded_uops <= pipeline->complex_decoder_uops)
        return 0;
    return ceil(cost->decoded_uops / pipeline->complex_decoder_uops) + pipeline->microcode_switch;
}

/* Only the first decoder takes an instruction of several µops, and a taken branch ends a group. */
static double decode_lap(const struct body *body, double *free_decoders)
{
    const struct pipeline *pipeline = &body->core->pipeline;
    double cycles = 0;
    for (size_t i = 0; i < body->costs.count; i++) {
        const struct cost *cost = &body->costs.items[i];
        if (cost->is_cached)
            continue;
        double microcode = microcode_cycles(pipeline, cost);
        bool is_complex = pipeline->complex_decoder_uops > 0 && cost->decoded_uops > 1;
        if (cost->decoded_uops && (*free_decoders < 1 || is_complex)) {
            cycles += MAX(microcode, 1);
            *free_decoders =
                pipeline->decoders - (is_complex && cost->decoded_uops > 2 ? cost->decoded_uops - 2 : 0);
        }
        *free_decoders -= cost->decoded_uops > 0;
        if (microcode > 0 || is_taken(&body->operations.items[i]))
            *free_decoders = 0;
    }
    return cycles;
}

static double decoder_bound(const struct body *body)
{
    double free_decoders = 0, cycles = 0;
    if (body->core->pipeline.decoders < 1)
        return 0;
    decode_lap(body, &free_decoders);
    double settled = free_decoders;
    int laps = 0;
    do {
        cycles += decode_lap(body, &free_decoders);
        laps++;
    } while (free_decoders != settled && laps < DECODER_LAPS);
    return cycles / laps;
}

/* A cycle's µops come from one run of code, which ends at a taken branch or with the cache's line. */
static double uop_cache_bound(const struct body *body)
{
    const struct pipeline *pipeline = &body->core->pipeline;
    uint64_t line = (uint64_t)pipeline->uop_cache_line;
    double cycles = 0, uops = 0;
    for (size_t i = 0; i < body->costs.count; i++) {
        const struct operation *operation = &body->operations.items[i];
        if (!body->costs.items[i].is_cached)
            continue;
        double microcode = microcode_cycles(pipeline, &body->costs.items[i]);
        cycles += microcode;
        uops += microcode > 0 ? 0 : body->costs.items[i].decoded_uops;
        bool ends_line = line && operation->address / line != (last_byte(operation) + 1) / line;
        if (is_taken(operation) || ends_line) {
            cycles += uops > pipeline->uop_cache_burst ? ceil(uops / pipeline->uop_cache_width) : uops > 0;
            uops = 0;
        }
    }
    return uops > 0 ? cycles + uops / pipeline->uop_cache_width : cycles;
}

/* The buffer holds as many copies of the loop as suit it, and cannot issue its end and its start together. */
static double loop_buffer_bound(const struct pipeline *pipeline, uint32_t slots)
{
    double best = INFINITY;
    for (uint32_t copies = 1; copies * slots <= pipeline->loop_buffer_size; copies++)
        best = MIN(best, ceil(copies * slots / pipeline->issue_width) / copies);
    return best;
}

/* The microcode fix for Intel's JCC erratum keeps out of the µop cache any jump that crosses or ends on a
 * 32-byte boundary. */
static bool hits_jump_erratum(const struct body *body, size_t index)
{
    const struct operation *operation = &body->operations.items[index];
    bool fused = index > 0 && body->costs.items[index - 1].fused_with_next;
    uint64_t start = fused ? operation[-1].address : operation->address;
    return body->core->pipeline.jump_erratum > 0 && operation->flow.branch != BRANCH_NONE &&
           start / ERRATUM_BOUNDARY != (last_byte(operation) + 1) / ERRATUM_BOUNDARY;
}

/* The front end goes back to the µop cache at a taken branch, so the erratum costs one run of code. */
static void mark_cached_runs(struct body *body)
{
    size_t count = body->operations.count, start = 0;
    bool hit = false;
    for (size_t i = 0; i < count; i++) {
        hit |= hits_jump_erratum(body, i);
        if (i + 1 < count && !is_taken(&body->operations.items[i]))
            continue;
        while (start <= i)
            body->costs.items[start++].is_cached = !hit;
        body->prediction.hits_jump_erratum |= hit;
        hit = false;
    }
}

void bound_front_end(struct body *body)
{
    const struct pipeline *pipeline = &body->core->pipeline;
    struct prediction *prediction = &body->prediction;
    double taken = 0, microcode = 0;
    for (size_t i = 0; i < body->costs.count; i++) {
        prediction->slots += body->costs.items[i].slots;
        taken += is_taken(&body->operations.items[i]);
        microcode += microcode_cycles(pipeline, &body->costs.items[i]);
    }
    prediction->bounds[BOUND_ISSUE] = prediction->slots / pipeline->issue_width;
    prediction->bounds[BOUND_BRANCHES] = pipeline->taken_branches > 0 ? taken / pipeline->taken_branches : 0;
    bool fits =
        !body->unrolled && prediction->slots <= pipeline->uop_cache_size && pipeline->uop_cache_width >= 1;
    if (fits)
        mark_cached_runs(body);
    if (!fits || prediction->hits_jump_erratum) {
        double cached = uop_cache_bound(body);
        prediction->bounds[BOUND_PREDECODER] = cached + predecoder_bound(body);
        prediction->bounds[BOUND_DECODERS] = cached + decoder_bound(body);
    } else if (prediction->slots <= pipeline->loop_buffer_size && microcode == 0) {
        prediction->bounds[BOUND_LOOP_BUFFER] = loop_buffer_bound(pipeline, prediction->slots);
    } else {
        prediction->bounds[BOUND_UOP_CACHE] = uop_cache_bound(body);
    }
}
