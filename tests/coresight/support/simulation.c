#include "coresight/support/simulation.h"

#include "support/test.h"

#include <string.h>

enum {
    NOP = (int)0xd503201f,
    STEPS = 30000,
    HARDWARE_STACK = 15,
    CALL_DEPTH = 32,
    EXCEPTION_IRQ = 14,
};

enum operation { PLAIN, CONDITIONAL, JUMP, CALL, INDIRECT_JUMP, INDIRECT_CALL, RETURN, BARRIER, WAIT };

struct cpu {
    struct simulation *simulation;
    const uint8_t *operations;
    const uint16_t *targets;
    bool for_opencsd;
    uint64_t *order;
    struct etm_writer writer;
    uint32_t pc, depth;
    bool owes_address; /* since Trace Info */
    uint32_t calls[CALL_DEPTH], call_count;
    uint32_t stack[HARDWARE_STACK], stack_count; /* the trace unit's */
};

static uint32_t below(struct cpu *cpu, uint32_t bound)
{
    return random_below(&cpu->writer.seed, bound);
}

static uint64_t address_of(uint32_t word)
{
    return CODE_ADDRESS + (uint64_t)word * 4;
}

static void write_program(uint32_t *code, uint8_t *operations, uint16_t *targets, uint64_t *seed)
{
    static const uint8_t mix[] = { PLAIN,  PLAIN,  PLAIN,       PLAIN,         PLAIN,         PLAIN,
                                   PLAIN,  PLAIN,  CONDITIONAL, CONDITIONAL,   CONDITIONAL,   CONDITIONAL,
                                   JUMP,   CALL,   CALL,        INDIRECT_JUMP, INDIRECT_CALL, RETURN,
                                   RETURN, RETURN, BARRIER,     WAIT };
    static const uint32_t words[] = { (uint32_t)NOP, 0x54000001, 0x14000000, 0x94000000, 0xd61f0020,
                                      0xd63f0020,    0xd65f03c0, 0xd5033fdf, 0xd503207f };
    for (uint32_t i = 0; i < CODE_WORDS; i++) {
        bool is_straight = i % 512 < 100; /* longer than a block */
        operations[i] = i == CODE_WORDS - 1 ? INDIRECT_JUMP
                        : is_straight       ? PLAIN
                                            : mix[random_below(seed, sizeof mix)];
        bool loops = operations[i] == CONDITIONAL && random_below(seed, 2);
        targets[i] = (uint16_t)(loops ? i - random_below(seed, 3) : random_below(seed, CODE_WORDS));
        uint32_t offset = targets[i] - i;
        code[i] = words[operations[i]];
        if (operations[i] == CONDITIONAL)
            code[i] |= (offset & 0x7ffff) << 5;
        else if (operations[i] == JUMP || operations[i] == CALL)
            code[i] |= offset & 0x3ffffff;
    }
}

static void add_p0(struct cpu *cpu)
{
    cpu->depth = MIN(cpu->depth + 1, cpu->simulation->speculation_depth);
}

static void commit(struct cpu *cpu, uint32_t count)
{
    if (count)
        put_number(&cpu->writer, 0x2d, count);
    cpu->depth -= count;
}

/* Traces a path that is not taken, and cancels it. With `flips`, the atom before it was wrong too. */
static void go_astray(struct cpu *cpu, bool flips)
{
    struct etm_writer *writer = &cpu->writer;
    uint32_t count = below(cpu, MIN(6, cpu->simulation->speculation_depth - 1)) + !flips;
    if (flips && below(cpu, 2))
        put_address(writer, address_of(below(cpu, CODE_WORDS)));
    bool last_in_packet = flips && count && count <= 5 && below(cpu, 2);
    for (uint32_t i = 0; i < count; i++) {
        add_p0(cpu);
        if (last_in_packet && i + 1 == count)
            break;
        put_atom(writer, below(cpu, 2));
        if (!below(cpu, 4))
            put_address(writer, address_of(below(cpu, CODE_WORDS)));
    }
    if (flips && count <= 5)
        put_byte(writer, (count == 0 ? 0x30 : count == 1 ? 0x34 : 0x38 + (count - 2) * 2) + last_in_packet);
    else
        put_number(writer, flips ? 0x2f : 0x2e, count);
    cpu->depth -= count;
}

static void trace_atom(struct cpu *cpu, bool taken)
{
    bool mispredicts = cpu->simulation->speculation_depth && !below(cpu, 10);
    put_atom(&cpu->writer, taken != mispredicts);
    add_p0(cpu);
    if (mispredicts)
        go_astray(cpu, true);
}

static void push(uint32_t *stack, uint32_t *count, uint32_t capacity, uint32_t value)
{
    if (*count == capacity)
        memmove(stack, stack + 1, --*count * sizeof *stack);
    stack[(*count)++] = value;
}

static void give_sync_address(struct cpu *cpu)
{
    put_context_address(&cpu->writer, address_of(cpu->pc), 7);
    cpu->owes_address = false;
    cpu->stack_count = 0;
}

static void start_sync(struct cpu *cpu)
{
    put_sync(&cpu->writer, cpu->depth);
    cpu->owes_address = true;
    cpu->stack_count = 0;
}

static bool may_sync_anywhere(const struct cpu *cpu)
{
    return !cpu->for_opencsd || !cpu->simulation->return_stack;
}

static void trace_target(struct cpu *cpu, enum operation operation, uint32_t target)
{
    if (may_sync_anywhere(cpu) && !below(cpu, 150))
        start_sync(cpu);
    bool is_predicted = cpu->simulation->return_stack && !cpu->owes_address && operation != INDIRECT_CALL &&
                        cpu->stack_count && cpu->stack[cpu->stack_count - 1] == target;
    if (is_predicted)
        cpu->stack_count--;
    else if (cpu->owes_address)
        put_context_address(&cpu->writer, address_of(target), 7);
    else
        put_address(&cpu->writer, address_of(target));
}

static void count_cycles(struct cpu *cpu)
{
    uint32_t cycles = 1 + below(cpu, 1000);
    cpu->simulation->cycles += cycles;
    if (cpu->simulation->trcidr0 >> 29 & 1) {
        put_number(&cpu->writer, 0x0e, cycles);
        return;
    }
    uint32_t committed = below(cpu, cpu->depth + 1);
    put_number(&cpu->writer, 0x0e, committed);
    put_byte(&cpu->writer, cycles | 128);
    put_byte(&cpu->writer, cycles >> 7);
    cpu->depth -= committed;
}

/* What may follow any P0 element and its target. */
static void trace_extras(struct cpu *cpu)
{
    if (cpu->simulation->speculation_depth && !below(cpu, 20))
        go_astray(cpu, false);
    if (!below(cpu, 8))
        commit(cpu, below(cpu, cpu->depth + 1));
    if (cpu->simulation->cycle_counts && !below(cpu, 10))
        count_cycles(cpu);
    if (!below(cpu, 200))
        put_number(&cpu->writer, 0x02, below(cpu, UINT32_MAX));
    if (!below(cpu, 150)) {
        commit(cpu, may_sync_anywhere(cpu) ? 0 : cpu->depth);
        start_sync(cpu);
    }
    if (cpu->owes_address && (cpu->simulation->return_stack || !below(cpu, 3)))
        give_sync_address(cpu);
}

static uint32_t choose_target(struct cpu *cpu, enum operation operation)
{
    if (operation <= CALL)
        return cpu->targets[cpu->pc];
    if (operation >= BARRIER)
        return cpu->pc + 1;
    if (operation == RETURN && cpu->call_count && below(cpu, 10))
        return cpu->calls[--cpu->call_count];
    return below(cpu, 2) ? below(cpu, CODE_WORDS) : 110 + 20 * below(cpu, 4);
}

/* ETE may leave out the N atoms before a source address. */
static uint32_t silent_until(struct cpu *cpu)
{
    uint32_t end = cpu->pc;
    while (cpu->operations[end] == PLAIN || (cpu->operations[end] == CONDITIONAL && below(cpu, 2)))
        end++;
    return end;
}

static void run_branch(struct cpu *cpu, enum operation operation, bool by_source)
{
    bool taken =
        by_source || operation != CONDITIONAL || below(cpu, cpu->targets[cpu->pc] == cpu->pc ? 16 : 3);
    uint32_t next = taken ? choose_target(cpu, operation) : cpu->pc + 1;
    if (by_source) {
        put_source_address(&cpu->writer, address_of(cpu->pc));
        add_p0(cpu);
    } else {
        trace_atom(cpu, taken);
    }
    if (operation >= INDIRECT_JUMP && operation <= RETURN)
        trace_target(cpu, operation, next);
    if (operation == CALL || operation == INDIRECT_CALL) {
        push(cpu->calls, &cpu->call_count, CALL_DEPTH, cpu->pc + 1);
        push(cpu->stack, &cpu->stack_count, HARDWARE_STACK, cpu->pc + 1);
    }
    cpu->pc = next;
    trace_extras(cpu);
}

static void interrupt(struct cpu *cpu)
{
    put_number(&cpu->writer, 0x06, EXCEPTION_IRQ << 1 | 1);
    put_address(&cpu->writer, address_of(cpu->pc));
    add_p0(cpu);
    cpu->pc = below(cpu, CODE_WORDS);
    if (below(cpu, 2)) {
        put_address(&cpu->writer, address_of(cpu->pc));
        return;
    }
    commit(cpu, cpu->depth);
    put_byte(&cpu->writer, 0x04);
    give_sync_address(cpu);
}

static void step(struct cpu *cpu)
{
    struct simulation *simulation = cpu->simulation;
    bool by_source = simulation->ete && !(cpu->for_opencsd && simulation->return_stack) && !below(cpu, 40);
    uint32_t last = by_source ? silent_until(cpu) : cpu->pc;
    by_source &= cpu->operations[last] < BARRIER;
    last = by_source ? last : cpu->pc;
    note_range(simulation->counts, cpu->order, address_of(cpu->pc), address_of(last + 1));
    cpu->pc = last;
    enum operation operation = cpu->operations[last];
    if (operation == PLAIN || (operation == WAIT && !simulation->wait_takes_atom))
        cpu->pc++;
    else
        run_branch(cpu, operation, by_source);
}

static void run(struct cpu *cpu)
{
    start_sync(cpu);
    put_byte(&cpu->writer, 0x04);
    give_sync_address(cpu);
    for (unsigned i = 0; i < STEPS; i++) {
        if (!below(cpu, 500))
            interrupt(cpu);
        step(cpu);
    }
    interrupt(cpu);
    commit(cpu, cpu->depth);
    flush_atoms(&cpu->writer);
}

static void choose_features(struct simulation *simulation, uint64_t *seed, bool for_opencsd)
{
    static const uint32_t depths[] = { 0, 0, 0, 4, 32, 120 };
    simulation->ete = random_below(seed, 2);
    simulation->framed = random_below(seed, 3);
    simulation->return_stack = !random_below(seed, 3);
    simulation->wait_takes_atom = random_below(seed, 2);
    simulation->cycle_counts = !random_below(seed, 3);
    simulation->speculation_depth = depths[random_below(seed, LENGTH_OF(depths))];
    simulation->sources = simulation->framed ? 1 + random_below(seed, MOST_SOURCES) : 1;
    simulation->trcconfigr =
        0x841U | (uint32_t)simulation->cycle_counts << 4 | (uint32_t)simulation->return_stack << 12;
    simulation->trcidr0 = 0x08000ea1U | (for_opencsd ? 1 : random_below(seed, 2)) << 29;
    simulation->trcidr1 = simulation->ete ? 0x4100fff0 : 0x4100f443;
    simulation->trcidr2 = 0x488U | (uint32_t)simulation->wait_takes_atom << 31;
}

struct simulation *simulate(uint64_t seed, bool for_opencsd)
{
    struct simulation *simulation = calloc(1, sizeof *simulation);
    if (!simulation)
        abort();
    choose_features(simulation, &seed, for_opencsd);
    uint8_t operations[CODE_WORDS];
    uint16_t targets[CODE_WORDS];
    write_program(simulation->code, operations, targets, &seed);
    byte_list sources[MOST_SOURCES] = { 0 };
    for (size_t i = 0; i < simulation->sources; i++) {
        struct cpu cpu = { simulation,
                           operations,
                           targets,
                           for_opencsd,
                           &simulation->order[i],
                           .writer.seed = random_next(&seed) };
        run(&cpu);
        sources[i] = cpu.writer.bytes;
    }
    simulation->trace = simulation->framed
                            ? frames_of(sources, simulation->sources, FIRST_TRACE_ID, for_opencsd, &seed)
                            : sources[0];
    for (size_t i = 0; simulation->framed && i < simulation->sources; i++)
        vec_free(&sources[i]);
    return simulation;
}

void simulation_free(struct simulation *simulation)
{
    vec_free(&simulation->trace);
    free(simulation);
}

void note_range(uint64_t *counts, uint64_t *order, uint64_t start, uint64_t end)
{
    assert_true(start >= CODE_ADDRESS && end <= address_of(CODE_WORDS));
    for (uint64_t word = (start - CODE_ADDRESS) / 4; word < (end - CODE_ADDRESS) / 4; word++) {
        counts[word]++;
        *order = hash_pair(*order, word);
    }
}
