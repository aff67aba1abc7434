#include "flow/rules.h"

#include "flow/task_switch.h"
#include "trace/pt/errata.h"

#include <string.h>

/* For estimating how much of a batch a gap covers: a target takes about as much trace as this many bits. */
enum { BITS_PER_MARK = 20 };

bool walk_setup_init(struct walk_setup *setup, const struct recording *recording, struct program *program,
                     enum timing timing)
{
    *setup = (struct walk_setup){
        .recording = recording, .protocol = trace_protocol_of(recording), .program = program, .timing = timing
    };
    setup->errata = recording->format == TRACE_PT ? pt_errata_of(&recording->cpu) : 0;
    setup->task_switch = task_switch_find(recording, program);
    return address_filter_parse(&setup->filter, recording->format == TRACE_PT ? recording->pt.filter : NULL);
}

void walk_setup_free(struct walk_setup *setup)
{
    address_filter_free(&setup->filter);
}

bool walker_init(struct walker *walker, const struct walk_setup *setup, struct atlas *atlas,
                 const struct walk_observer *observer, void *observer_context)
{
    walker->setup = setup;
    walker->space.atlas = atlas;
    atlas->graph.task_switch = setup->task_switch;
    walker->observer = observer;
    walker->observer_context = observer_context;
    walker->decoder = setup->protocol->create(setup->recording);
    return walker->decoder;
}

void walker_free(struct walker *walker)
{
    if (walker->decoder)
        walker->setup->protocol->destroy(walker->decoder);
}

static void begin_batch(struct walker *walker)
{
    struct trace_batch *batch = &walker->batch;
    batch->marks[batch->mark_count] = (struct trace_mark){ .bit = batch->bit_count, .kind = MARK_END };
    batch->cycles[batch->mark_count] = 0;
    walker->bit = walker->mark = walker->idle.moves = 0;
    walker->batches++;
    walker->lost_bit = UINT32_MAX;
    walker->targets_changed = true;
    walker->health.trace_bytes += batch->trace_bytes;
}

static void begin_empty_batch(struct walker *walker)
{
    walker->batch.bit_count = walker->batch.mark_count = walker->batch.event_count = 0;
    walker->batch.trace_bytes = 0;
    begin_batch(walker);
}

void walker_start(struct walker *walker, const struct trace_piece *piece)
{
    const struct walk_setup *setup = walker->setup;
    struct decode_options options = { .timing = setup->timing,
                                      .side_events = setup->side_events,
                                      .cold_start = setup->cold_start };
    options.alarms[0].times_ns = program_switch_times(setup->program, piece->cpu, &options.alarms[0].count);
    options.alarms[1].times_ns = program_epoch_times(setup->program, &options.alarms[1].count);
    options.alarms[2] = setup->extra_alarms;
    setup->protocol->start(walker->decoder, piece, &options);

    walker->piece = piece;
    walker->block = walker->awaiting = BLOCK_NONE;
    walker->lost = walker->in_transaction = false;
    walker->lost_fractions = 0;
    walker->time_ns = 0;
    walker->context_tid = NO_ID;
    walker->thread = (struct thread_id){ NO_ID, NO_ID };
    walker->space = space_of(walker->space.atlas, setup->protocol->rules(piece), NO_ID, 0);
    walker->isa = walker->space.rules.atoms                     ? ISA_A64
                  : setup->recording->machine == MACHINE_X86_32 ? ISA_X86_32
                                                                : ISA_X86_64;
    walker_empty_stack(walker, true);
    begin_empty_batch(walker);
}

static void trim_stack(struct walker *walker)
{
    if (walker->top - walker->stack < 2 * RETURN_STACK_DEPTH)
        return;
    memcpy(walker->stack + 1, walker->top - RETURN_STACK_DEPTH + 1, RETURN_STACK_DEPTH * sizeof *walker->top);
    walker->top = walker->stack + RETURN_STACK_DEPTH;
}

static bool next_batch(struct walker *walker)
{
    if (walker->observer->batch_ends)
        walker->observer->batch_ends(walker);
    trim_stack(walker);
    if (walker->setup->protocol->next(walker->decoder, &walker->batch)) {
        begin_batch(walker);
        return true;
    }
    begin_empty_batch(walker);
    atoms_arrive(walker, BLOCK_NONE);
    walker->block = BLOCK_NONE;
    return false;
}

void walker_leave(struct walker *walker, bool taken, uint32_t next)
{
    uint32_t block = walker->block;
    if (taken && walker_block(walker, block)->pushes) {
        trim_stack(walker);
        *++walker->top = space_next(&walker->space, block, false);
    }
    walker->observer->ran(walker, block, taken, next);
    walker->block = next;
    if (walker_block(walker, block)->switches_task)
        task_switch_pass(walker);
}

void walker_run_silent(struct walker *walker)
{
    if (walker->idle.bit != walker->bit || walker->idle.mark != walker->mark)
        walker->idle.moves = 0;
    walker->idle.bit = walker->bit;
    walker->idle.mark = walker->mark;
    uint32_t moves = walker->idle.moves++;
    if (moves && walker->block == walker->idle.block) {
        walker_lose(walker, GAP_MISMATCH);
        return;
    }
    if (!(moves & (moves - 1)))
        walker->idle.block = walker->block;
    bool taken = walker_block(walker, walker->block)->ending == ENDING_DIRECT;
    walker_leave(walker, taken, space_next(&walker->space, walker->block, taken));
}

static void count_gap(struct walker *walker, enum gap_cause cause)
{
    const struct trace_batch *batch = &walker->batch;
    const struct trace_mark *mark = walker_next_mark(walker);
    uint64_t offset = batch->file_offset;
    if (mark->kind == MARK_EVENT && !walker_has_bit(walker))
        offset = batch->events[mark->value].file_offset;
    struct gap_total *total = &walker->health.gaps[cause];
    if (!total->count++ || offset < total->first_file_offset)
        total->first_file_offset = offset;
}

void walker_lose(struct walker *walker, enum gap_cause cause)
{
    atoms_arrive(walker, BLOCK_NONE);
    count_gap(walker, cause);
    if (walker->observer->gap)
        walker->observer->gap(walker, cause);
    bool code_ran_out = cause == GAP_NO_CODE || cause == GAP_NO_MAPPING;
    walker->lost_bit = code_ran_out ? walker->bit : UINT32_MAX;
    walker->block = BLOCK_NONE;
    walker->lost = true;
    walker->lost_cause = cause;
    walker_empty_stack(walker, false);
}

void walker_lose_code(struct walker *walker)
{
    walker_lose(walker,
                walker_block(walker, walker->block)->unit == UNIT_UNMAPPED ? GAP_NO_MAPPING : GAP_NO_CODE);
}

void walker_resume(struct walker *walker, uint64_t address)
{
    uint32_t block = space_block(&walker->space, address, walker->isa);
    atoms_arrive(walker, block);
    /* Staying lost makes one gap of a whole stay in missing code. */
    if (walker->lost && walker->lost_cause >= GAP_NO_MAPPING && !walker_block(walker, block)->instructions)
        return;
    walker->block = block;
    walker->lost = false;
    walker->idle.moves = 0;
}

/* PT may defer a target until after bits that follow its branch. So after a gap, a target is a safe place to
 * go on only if no bit has been skipped. */
static bool can_resume_at_target(const struct walker *walker)
{
    return walker->space.rules.atoms || walker->lost_bit == walker->bit;
}

/* Skips what cannot be followed, up to the next mark. */
static void skip_to_mark(struct walker *walker)
{
    const struct trace_batch *batch = &walker->batch;
    const struct trace_mark *mark = walker_next_mark(walker);
    uint64_t skipped = mark->bit - walker->bit + (mark->kind == MARK_TARGET ? BITS_PER_MARK : 0);
    if (skipped && !walker->lost && !walker->space.rules.atoms)
        walker_lose(walker, GAP_MISMATCH);
    if (skipped && walker->lost) {
        uint64_t whole = batch->bit_count + (uint64_t)batch->mark_count * BITS_PER_MARK;
        uint64_t *bytes = &walker->health.gaps[walker->lost_cause].bytes;
        /* In 1/256 of a byte, carried over, since most marks stand for only a few bytes. */
        uint64_t fractions = walker->lost_fractions + (batch->trace_bytes << 8) * skipped / whole;
        *bytes += fractions >> 8;
        walker->lost_fractions = (uint8_t)fractions;
    }
    if (walker->lost)
        walker->batch.cycles[walker->mark] = 0;
    walker->bit = mark->bit;
}

static bool take_mark(struct walker *walker)
{
    const struct trace_mark *mark = walker_next_mark(walker);
    if (mark->kind == MARK_END)
        return next_batch(walker);
    if (mark->kind == MARK_EVENT)
        walker_take_event(walker, &walker->batch.events[mark->value]);
    if (mark->kind == MARK_TARGET && can_resume_at_target(walker)) {
        if (!walker->block && !walker->awaiting)
            walker_update_context(walker);
        walker_resume(walker, mark->value);
    }
    walker->mark++;
    return true;
}

bool walker_move(struct walker *walker)
{
    bool atoms = walker->space.rules.atoms;
    if (walker->awaiting && walker_has_bit(walker))
        atoms_return(walker);
    if (!walker->block)
        skip_to_mark(walker);
    if (!walker->block ||
        (!walker_has_bit(walker) && (atoms || walker_next_mark(walker)->kind != MARK_TARGET)))
        return take_mark(walker);

    const struct block *block = walker_block(walker, walker->block);
    if (!block->instructions)
        walker_lose_code(walker);
    else if (block->ending <= ENDING_DIRECT)
        walker_run_silent(walker);
    else if (atoms)
        atoms_run_block(walker);
    else
        pt_run_block(walker);
    return true;
}
