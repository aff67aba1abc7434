#include "pt/support/simulation.h"

#include "base/macros.h"
#include "support/test.h"

#include <string.h>

enum { STACK_DEPTH = 64 };

struct cpu {
    struct simulation *simulation;
    struct tracer *tracer;
    uint64_t seed;
    struct place at;
    uint8_t process;
    struct place saved[PROCESSES];   /* where each goes on after the kernel */
    struct place stack[STACK_DEPTH]; /* the returns that may be compressed */
    unsigned depth;
    size_t proven; /* how much of the path has its `proven_at` */
};

static bool has(const struct cpu *cpu, uint32_t features)
{
    return cpu->simulation->features & features;
}

static bool one_in(struct cpu *cpu, uint32_t odds)
{
    return !random_below(&cpu->seed, odds);
}

static const struct operation *operation_at(const struct cpu *cpu, struct place place)
{
    return &cpu->simulation->units[place.unit].operations.items[place.index];
}

static uint64_t address_of(const struct cpu *cpu, struct place place)
{
    return operation_at(cpu, place)->address;
}

static enum isa isa_of(const struct cpu *cpu, struct place place)
{
    return cpu->simulation->units[place.unit].isa;
}

static struct place anywhere_in(struct cpu *cpu, enum unit unit)
{
    return (struct place){ unit, random_below(&cpu->seed,
                                              (uint32_t)cpu->simulation->units[unit].operations.count) };
}

static struct place traced_place_in(struct cpu *cpu, enum unit unit)
{
    struct place place;
    do
        place = anywhere_in(cpu, unit);
    while (operation_at(cpu, place)->filtered_out);
    return place;
}

/* Where an indirect branch goes: mostly to one of two places of its own, as in real code. */
static struct place indirect_target(struct cpu *cpu)
{
    size_t count = cpu->simulation->units[cpu->at.unit].operations.count;
    if (one_in(cpu, 4))
        return anywhere_in(cpu, cpu->at.unit);
    return (struct place){ cpu->at.unit, (cpu->at.index * 7 + one_in(cpu, 3)) % count };
}

/* Notes that the trace so far shows the whole path, unless the tracer still holds some of it back. */
static void prove_path(struct cpu *cpu)
{
    struct simulation *simulation = cpu->simulation;
    for (; !cpu->tracer->tnt.bit_size && cpu->proven < simulation->path.count; cpu->proven++)
        simulation->path.items[cpu->proven].proven_at = cpu->tracer->bytes.count;
}

static void make_edge(struct cpu *cpu, struct place to)
{
    vec_last(&cpu->simulation->path)->edge_to = address_of(cpu, to);
}

static void synchronise(struct cpu *cpu)
{
    tracer_psb(cpu->tracer, address_of(cpu, cpu->at));
    cpu->depth = 0;
    prove_path(cpu);
}

static void maybe_switch_process(struct cpu *cpu)
{
    enum { MTC_CYCLES = 2 * TSC_PER_CRYSTAL_TICK << MTC_PERIOD };
    if (!has(cpu, WITH_TWO_PROCESSES) || one_in(cpu, 3))
        return;
    /* The trace's clock must be able to tell what came before the switch from what came after. */
    tracer_flush(cpu->tracer);
    tracer_spend(cpu->tracer, MTC_CYCLES);
    cpu->process = !cpu->process;
    assert_true(
        vec_push(&cpu->simulation->switches, (struct process_switch){ cpu->tracer->tsc, cpu->process }));
    tracer_spend(cpu->tracer, MTC_CYCLES);
    if (!has(cpu, WITH_MTC))
        tracer_tell_time(cpu->tracer);
}

static void resume(struct cpu *cpu, struct place place)
{
    cpu->at = place;
    tracer_spend(cpu->tracer, 1 + random_below(&cpu->seed, 500));
    if (has(cpu, WITH_BDM70) || (!has(cpu, WITH_RARE_PSBS) && one_in(cpu, 8)))
        synchronise(cpu);
    tracer_enable(cpu->tracer, address_of(cpu, place), isa_of(cpu, place));
}

static void enter_kernel(struct cpu *cpu, struct place return_to)
{
    if (cpu->at.unit != UNIT_KERNEL)
        cpu->saved[cpu->process] = return_to;
    if (has(cpu, WITH_KERNEL)) {
        cpu->at = anywhere_in(cpu, UNIT_KERNEL);
        tracer_tip(cpu->tracer, address_of(cpu, cpu->at), ISA_X86_64, false);
        maybe_switch_process(cpu);
        return;
    }
    tracer_disable(cpu->tracer, 0);
    prove_path(cpu);
    maybe_switch_process(cpu);
    resume(cpu, cpu->saved[cpu->process]);
}

static void push(struct cpu *cpu, struct place caller)
{
    if (cpu->depth == STACK_DEPTH)
        memmove(cpu->stack, cpu->stack + 1, --cpu->depth * sizeof *cpu->stack);
    cpu->stack[cpu->depth++] = caller;
}

/* Chooses where a return goes, and says whether that is where the CPU's stack said. */
static bool choose_return(struct cpu *cpu, struct place *to)
{
    const struct place *caller = cpu->depth ? &cpu->stack[--cpu->depth] : NULL;
    /* The stack holds addresses, so a call in one process can match a return in the other. */
    if (caller && !one_in(cpu, 16) && isa_of(cpu, *caller) == isa_of(cpu, *to) &&
        random_code_find(&cpu->simulation->units[to->unit], address_of(cpu, *caller), &to->index))
        return has(cpu, WITH_RETURN_COMPRESSION);
    *to = anywhere_in(cpu, cpu->at.unit);
    cpu->depth = has(cpu, WITH_RETPOLINES) ? cpu->depth : 0;
    return false;
}

static void leave_filter(struct cpu *cpu, enum op op, struct place to)
{
    bool drops_ip = has(cpu, WITH_SKL014) && (op == OP_JUMP || op == OP_CALL);
    make_edge(cpu, to);
    tracer_disable(cpu->tracer, drops_ip ? 0 : address_of(cpu, to));
    prove_path(cpu);
    cpu->depth = 0;
    resume(cpu, traced_place_in(cpu, to.unit));
}

static void overflow(struct cpu *cpu)
{
    tracer_overflow(cpu->tracer);
    prove_path(cpu);
    cpu->simulation->overflows++;
    cpu->depth = 0;
    tracer_spend(cpu->tracer, random_below(&cpu->seed, 2000));
    cpu->at = traced_place_in(cpu, cpu->at.unit);
    tracer_recover(cpu->tracer, address_of(cpu, cpu->at), isa_of(cpu, cpu->at));
}

static void abort_transaction(struct cpu *cpu)
{
    tracer_transaction(cpu->tracer, address_of(cpu, cpu->at), false, true);
    cpu->simulation->aborts++;
    cpu->at = traced_place_in(cpu, cpu->at.unit);
    tracer_tip(cpu->tracer, address_of(cpu, cpu->at), isa_of(cpu, cpu->at), false);
}

static void abort_with_wrong_tip(struct cpu *cpu)
{
    /* Nothing leads on from the last operation without a packet, so the abort cannot be reached from it. */
    const struct random_code *code = &cpu->simulation->units[cpu->at.unit];
    tracer_tip(cpu->tracer, vec_last(&code->operations)->address, code->isa, false);
    abort_transaction(cpu);
}

static void take_branch(struct cpu *cpu, enum op op, struct place to, bool as_outcome)
{
    if (operation_at(cpu, to)->filtered_out) {
        leave_filter(cpu, op, to);
        return;
    }
    if (op == OP_CALL || op == OP_INDIRECT_CALL)
        push(cpu, (struct place){ cpu->at.unit, cpu->at.index + 1 });
    cpu->at = to;
    if (has(cpu, WITH_BDM64) && cpu->tracer->in_transaction && op == OP_INDIRECT_JUMP) {
        abort_with_wrong_tip(cpu);
        return;
    }
    make_edge(cpu, to);
    if (op < OP_CONDITIONAL)
        return;
    if (as_outcome)
        tracer_outcome(cpu->tracer, true);
    else
        tracer_tip(cpu->tracer, address_of(cpu, to), isa_of(cpu, to),
                   op == OP_INDIRECT_JUMP || op == OP_INDIRECT_CALL);
    prove_path(cpu);
    if (has(cpu, WITH_OVERFLOW) && one_in(cpu, 150))
        overflow(cpu);
}

static void run_conditional(struct cpu *cpu, struct place target)
{
    /* Each branch leans one way. */
    if (one_in(cpu, 5) == (cpu->at.index % 2 == 0)) {
        take_branch(cpu, OP_CONDITIONAL, target, true);
    } else {
        tracer_outcome(cpu->tracer, false);
        prove_path(cpu);
        cpu->at.index++;
    }
}

static void run_straight(struct cpu *cpu, const struct operation *operation)
{
    bool inside = cpu->tracer->in_transaction;
    if (operation->op == OP_PTWRITE && has(cpu, WITH_PTWRITE))
        tracer_ptwrite(cpu->tracer, operation->address);
    if (operation->op == (inside ? OP_XEND : OP_XBEGIN) && has(cpu, WITH_TRANSACTIONS)) {
        tracer_transaction(cpu->tracer, operation->address, !inside, false);
        cpu->simulation->transactions += !inside;
    }
    cpu->at.index++;
    if (operation->op == OP_CALL_NEXT)
        make_edge(cpu, cpu->at);
}

static void run_operation(struct cpu *cpu)
{
    const struct operation *operation = operation_at(cpu, cpu->at);
    struct place to = { cpu->at.unit, operation->target };
    switch (operation->op) {
    case OP_CONDITIONAL:
        run_conditional(cpu, to);
        break;
    case OP_JUMP:
    case OP_CALL:
        take_branch(cpu, operation->op, to, false);
        break;
    case OP_INDIRECT_JUMP:
    case OP_INDIRECT_CALL:
        take_branch(cpu, operation->op, indirect_target(cpu), false);
        break;
    case OP_RETURN: {
        bool compressed = choose_return(cpu, &to);
        take_branch(cpu, OP_RETURN, to, compressed);
        break;
    }
    case OP_FAR_JUMP:
        to = anywhere_in(cpu, cpu->process                              ? UNIT_OTHER_PROCESS
                              : one_in(cpu, 2) || has(cpu, WITH_FILTER) ? UNIT_MAIN
                                                                        : UNIT_SECOND);
        take_branch(cpu, OP_FAR_JUMP, to, false);
        break;
    case OP_SYSCALL:
        enter_kernel(cpu, (struct place){ cpu->at.unit, cpu->at.index + 1 });
        if (has(cpu, WITH_KERNEL))
            make_edge(cpu, cpu->at);
        break;
    case OP_SYSRET:
        take_branch(cpu, OP_SYSRET, cpu->saved[cpu->process], false);
        break;
    default:
        run_straight(cpu, operation);
    }
}

static void step(struct cpu *cpu)
{
    struct simulation *simulation = cpu->simulation;
    if (one_in(cpu, has(cpu, WITH_RARE_PSBS) ? 20000 : 300))
        synchronise(cpu);
    if (has(cpu, WITH_FREQUENCY_CHANGES) && one_in(cpu, 2000))
        tracer_change_frequency(cpu->tracer, (uint8_t)(16 + random_below(&cpu->seed, 24)));
    if (cpu->tracer->in_transaction && one_in(cpu, 60)) {
        abort_transaction(cpu);
    } else if (has(cpu, WITH_INTERRUPTS) && one_in(cpu, 200)) {
        tracer_fup(cpu->tracer, address_of(cpu, cpu->at));
        enter_kernel(cpu, cpu->at);
    } else {
        tracer_spend(cpu->tracer,
                     one_in(cpu, 100) ? random_below(&cpu->seed, 400) : random_below(&cpu->seed, 3));
        assert_true(
            vec_push(&simulation->path,
                     (struct executed){ cpu->at, cpu->process, .trace_offset = cpu->tracer->bytes.count }));
        run_operation(cpu);
    }
}

static void make_units(struct simulation *simulation, uint64_t *seed)
{
    static const struct {
        const char *name;
        uint64_t address;
    } layout[UNITS] = {
        [UNIT_MAIN] = { "main", 0x400000 },
        [UNIT_SECOND] = { "second", 0xf7f00000 },
        [UNIT_OTHER_PROCESS] = { "other", 0x400000 },
        [UNIT_KERNEL] = { "kernel", 0xffffffff81000000 },
    };
    for (enum unit unit = 0; unit < UNITS; unit++) {
        bool narrow = simulation->features & WITH_32_BIT_CODE &&
                      (unit == UNIT_SECOND || (unit == UNIT_MAIN && simulation->seed % 2));
        enum code_role role = unit == UNIT_KERNEL                  ? CODE_KERNEL
                              : simulation->features & WITH_FILTER ? CODE_USER_FILTERED
                                                                   : CODE_USER;
        random_code_make(&simulation->units[unit], seed, layout[unit].name, layout[unit].address,
                         narrow ? ISA_X86_32 : ISA_X86_64, role);
    }
}

void simulate(struct simulation *simulation, uint64_t seed, uint32_t features, size_t length)
{
    if (features & WITH_FILTER)
        features &= ~(uint32_t)(WITH_KERNEL | WITH_TWO_PROCESSES);
    *simulation = (struct simulation){ .seed = seed, .features = features };
    struct cpu cpu = { .simulation = simulation, .tracer = &simulation->tracer, .seed = seed };
    make_units(simulation, &cpu.seed);
    tracer_start(cpu.tracer, features, ~seed);
    cpu.saved[1] = anywhere_in(&cpu, UNIT_OTHER_PROCESS);
    cpu.tracer->isa = simulation->units[UNIT_MAIN].isa;
    resume(&cpu, (struct place){ UNIT_MAIN, 0 });
    while (simulation->path.count < length ||
           operation_at(&cpu, vec_last(&simulation->path)->place)->op != OP_PLAIN)
        step(&cpu);
    /* perf shows cycles only at a branch that has a CYC and instructions before it. */
    tracer_flush(cpu.tracer);
    tracer_spend(cpu.tracer, 1);
    tracer_fup(cpu.tracer, address_of(&cpu, cpu.at));
    tracer_disable(cpu.tracer, 0);
    prove_path(&cpu);
}

void simulation_free(struct simulation *simulation)
{
    for (enum unit unit = 0; unit < UNITS; unit++)
        random_code_free(&simulation->units[unit]);
    tracer_free(&simulation->tracer);
    vec_free(&simulation->path);
    vec_free(&simulation->switches);
}

unsigned simulation_cpu_model(const struct simulation *simulation)
{
    enum { BROADWELL = 0x3d, SKYLAKE = 0x5e, GOLDMONT = 0x5f, ICE_LAKE = 0x7e };
    if (simulation->features & (WITH_BDM64 | WITH_BDM70))
        return BROADWELL;
    if (simulation->features & (WITH_APL11 | WITH_APL12 | WITHOUT_BDM70))
        return GOLDMONT;
    return simulation->features & (WITH_SKD007 | WITH_SKD010) ? SKYLAKE : ICE_LAKE;
}
