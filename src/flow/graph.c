#include "flow/graph.h"

enum {
    MOST_BLOCKS = 1 << 30,
    MOST_UNITS = 1 << 28,
    NEAR_ADDRESS_MASK = 63,
    /* The index's tag is a unit and an instruction set, or this for a prefix. */
    ISA_BITS = 3,
    PREFIX_TAG = (1 << ISA_BITS) - 1,
};

bool graph_init(struct graph *graph)
{
    *graph = (struct graph){ 0 };
    struct block nothing = { .ending = ENDING_NO_CODE };
    return index_init(&graph->block_index, NEAR_ADDRESS_MASK) &&
           vec_push(&graph->units, (struct code_unit){ .extent = UINT64_MAX }) &&
           vec_push(&graph->blocks, nothing) && vec_push(&graph->blocks, nothing);
}

void graph_free(struct graph *graph)
{
    vec_free(&graph->units);
    vec_free(&graph->blocks);
    vec_free(&graph->lengths);
    map_free(&graph->unit_index);
    index_free(&graph->block_index);
}

uint32_t graph_unit(struct graph *graph, const struct mapping *mapping, const struct code *code,
                    uint32_t copy, struct trace_rules rules)
{
    uint64_t *id = map_at(&graph->unit_index, (uint64_t)copy << 32 | code->id, rules_code(rules));
    if (id && *id)
        return (uint32_t)*id;
    struct code_unit unit = {
        .image = mapping->image,
        .bytes = code->bytes,
        .address = mapping->start - code->bias,
        .extent = mapping->end - mapping->start,
        .size = code->bytes ? code->size : 0,
        .rules = rules,
    };
    if (!id || graph->units.count == MOST_UNITS || !vec_push(&graph->units, unit)) {
        graph->failed = true;
        return UNIT_UNMAPPED;
    }
    *id = graph->units.count - 1;
    return (uint32_t)*id;
}

static void end_for_pt(struct block *block, const struct instruction *last)
{
    if (last->branch == BRANCH_RETURN)
        block->ending = ENDING_RETURN;
    else if (last->indirect)
        block->ending = ENDING_INDIRECT;
    else
        block->ending = last->conditional ? ENDING_BIT : ENDING_DIRECT;
    /* A call to the next instruction only reads the instruction pointer, and the CPU does not track it. */
    block->pushes =
        last->branch == BRANCH_CALL && (last->indirect || last->target != block->address + block->size);
}

static void end_for_atoms(struct block *block, const struct instruction *last, struct trace_rules rules)
{
    if (last->branch == BRANCH_SYSCALL)
        return;
    block->ending = last->indirect ? ENDING_INDIRECT : ENDING_BIT;
    block->pushes = rules.return_stack && last->branch == BRANCH_CALL;
    if (!block_branches(block)) {
        block->target = block->address + block->size;
        block->target_isa = block->isa;
    }
}

static void end_with_branch(struct block *block, const struct instruction *last, struct trace_rules rules)
{
    block->branch = last->branch;
    block->conditional = last->conditional;
    block->target = last->target;
    block->target_isa = last->target_isa;
    if (rules.atoms)
        end_for_atoms(block, last, rules);
    else
        end_for_pt(block, last);
}

/* `lengths` has room for the longest block. */
static void decode(struct block *block, const struct code_unit *unit, uint8_t *lengths)
{
    uint64_t offset = block->address - unit->address;
    block->ending = offset < unit->extent ? ENDING_NO_CODE : ENDING_OUTSIDE;
    struct instruction instruction;
    while (block->instructions < LONGEST_BLOCK && offset < MIN(unit->size, unit->extent) &&
           isa_decode(block->isa, unit->bytes + offset, unit->size - offset, unit->address + offset,
                      &instruction)) {
        lengths[block->instructions++] = instruction.length;
        block->size = (uint16_t)(block->size + instruction.length);
        block->ending = ENDING_FALLS;
        offset += instruction.length;
        if (instruction.branch != BRANCH_NONE &&
            (instruction.branch != BRANCH_WAIT || unit->rules.wait_takes_atom)) {
            end_with_branch(block, &instruction, unit->rules);
            return;
        }
    }
}

static uint32_t add(struct graph *graph, const struct block *block, uint64_t key, uint32_t tag)
{
    uint32_t id = (uint32_t)graph->blocks.count;
    if (id < MOST_BLOCKS && vec_push(&graph->blocks, *block) &&
        index_insert(&graph->block_index, key, tag, id))
        return id;
    graph->failed = true;
    return BLOCK_UNMAPPED;
}

/* One of a new block's successors is looked up next, and in a large program neither is in the cache. */
static void prefetch_successors(const struct graph *graph, const struct block *block, uint32_t tag)
{
    const struct code_unit *unit = &graph->units.items[block->unit];
    __builtin_prefetch(index_first_slot(&graph->block_index, block->address + block->size, tag));
    if (block->target - unit->address >= unit->size)
        return;
    __builtin_prefetch(index_first_slot(&graph->block_index, block->target, tag));
    __builtin_prefetch(unit->bytes + (block->target - unit->address));
}

uint32_t graph_block(struct graph *graph, uint32_t unit, uint64_t address, enum isa isa)
{
    uint32_t tag = unit << ISA_BITS | isa;
    uint32_t known = index_find(&graph->block_index, address, tag)->value;
    if (known)
        return known;
    if (graph->lengths.count > UINT32_MAX - LONGEST_BLOCK || !vec_reserve(&graph->lengths, LONGEST_BLOCK)) {
        graph->failed = true;
        return BLOCK_UNMAPPED;
    }
    struct block block = {
        .address = address, .unit = unit, .isa = (uint8_t)isa, .lengths = (uint32_t)graph->lengths.count
    };
    decode(&block, &graph->units.items[unit], graph->lengths.items + block.lengths);
    block.switches_task = address == graph->task_switch.address && block.instructions &&
                          graph->units.items[unit].image == graph->task_switch.image;
    graph->lengths.count += block.instructions;
    prefetch_successors(graph, &block, tag);
    return add(graph, &block, address, tag);
}

uint32_t graph_prefix(struct graph *graph, uint32_t block, unsigned instructions)
{
    uint64_t key = (uint64_t)block << 8 | instructions;
    uint32_t known = index_find(&graph->block_index, key, PREFIX_TAG)->value;
    if (known)
        return known;
    const struct block *whole = graph_at(graph, block);
    struct block prefix = {
        .address = whole->address,
        .unit = whole->unit,
        .lengths = whole->lengths,
        .instructions = (uint8_t)instructions,
        .isa = whole->isa,
        .ending = ENDING_FALLS,
        .switches_task = whole->switches_task,
    };
    for (unsigned i = 0; i < instructions; i++)
        prefix.size = (uint16_t)(prefix.size + graph->lengths.items[whole->lengths + i]);
    return add(graph, &prefix, key, PREFIX_TAG);
}

uint32_t graph_link(struct graph *graph, uint32_t block, bool taken)
{
    const struct block *from = graph_at(graph, block);
    uint32_t next = taken ? graph_block(graph, from->unit, from->target, from->target_isa)
                          : graph_block(graph, from->unit, from->address + from->size, from->isa);
    return graph->blocks.items[block].next[taken] = next;
}

int graph_instructions_before(const struct graph *graph, const struct block *block, uint64_t address)
{
    uint64_t offset = address - block->address;
    if (offset >= block->size)
        return -1;
    int count = 0;
    for (uint64_t reached = 0; reached < offset; count++)
        reached += graph->lengths.items[block->lengths + (unsigned)count];
    return count;
}
