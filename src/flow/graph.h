/* The code that a trace has reached, decoded once into blocks and linked as it is followed.
 *
 * Blocks know ELF addresses only, so every process that maps the same code shares them; flow/space.h gives
 * them run-time addresses. A graph belongs to one thread. Ids stay valid, but a `struct block *` holds only
 * until the next call that can add a block. When memory runs out, `failed` is set and such calls return
 * BLOCK_UNMAPPED. */
#pragma once

#include "flow/index.h"
#include "program/program.h"
#include "trace/decoder.h"

enum {
    BLOCK_NONE,     /* no block */
    BLOCK_UNMAPPED, /* at address 0 of UNIT_UNMAPPED */
    UNIT_UNMAPPED = 0,
    LONGEST_BLOCK = 64, /* instructions */
};

/* The code of one mapping, read under one set of rules. */
struct code_unit {
    struct image *image;  /* NULL in UNIT_UNMAPPED, whose addresses are run-time ones */
    const uint8_t *bytes; /* at `address`; NULL if the code is missing */
    uint64_t address;
    uint64_t extent; /* of the mapping */
    size_t size;     /* of `bytes` */
    struct trace_rules rules;
};

/* What the trace must say for flow to leave a block. */
enum block_ending {
    ENDING_FALLS,    /* nothing: it goes on to the next instruction */
    ENDING_DIRECT,   /* nothing: PT is silent on direct jumps and calls */
    ENDING_BIT,      /* whether its direct branch was taken */
    ENDING_INDIRECT, /* a target; in CoreSight, after a bit */
    ENDING_RETURN,   /* PT: a bit if the return stack knows the target, else a target */
    /* These hold no instructions. */
    ENDING_OUTSIDE, /* the address lies outside the unit, so only an address space can resolve it */
    ENDING_NO_CODE,
};

struct block {
    uint64_t address;
    uint64_t target;
    uint32_t next[2]; /* not taken and taken; BLOCK_NONE until first followed */
    uint32_t unit;
    uint32_t lengths; /* index in the graph's `lengths` of its first instruction's */
    uint16_t size;
    uint8_t instructions;
    uint8_t isa, target_isa;
    uint8_t ending; /* enum block_ending */
    uint8_t branch; /* enum branch_kind of its last instruction */
    bool conditional : 1;
    bool pushes : 1;        /* when taken, it pushes the next instruction on the return stack */
    bool switches_task : 1; /* it starts at the graph's `task_switch` */
};

struct image_address {
    const struct image *image; /* NULL: nowhere */
    uint64_t address;
};

struct graph {
    struct image_address task_switch; /* see flow/task_switch.h */
    VEC(struct code_unit) units;
    VEC(struct block) blocks;
    VEC(uint8_t) lengths;
    struct map unit_index;
    struct index block_index;
    bool failed;
};

bool graph_init(struct graph *graph);
void graph_free(struct graph *graph);

/* `copy` tells apart the mappings of the same code in one address space. */
uint32_t graph_unit(struct graph *graph, const struct mapping *mapping, const struct code *code,
                    uint32_t copy, struct trace_rules rules);
uint32_t graph_block(struct graph *graph, uint32_t unit, uint64_t address, enum isa isa);
/* The first `instructions` of a block, which are fewer than all, as a block that falls into the rest. */
uint32_t graph_prefix(struct graph *graph, uint32_t block, unsigned instructions);
uint32_t graph_link(struct graph *graph, uint32_t block, bool taken);

static inline const struct block *graph_at(const struct graph *graph, uint32_t block)
{
    return &graph->blocks.items[block];
}

/* The block after `block`, or at its direct target. */
static inline uint32_t graph_next(struct graph *graph, uint32_t block, bool taken)
{
    uint32_t next = graph_at(graph, block)->next[taken];
    return next ? next : graph_link(graph, block, taken);
}

/* The ELF address of the last instruction of a block that has any. */
static inline uint64_t graph_last_address(const struct graph *graph, const struct block *block)
{
    return block->address + block->size - graph->lengths.items[block->lengths + block->instructions - 1];
}

/* How many of a block's instructions lie before `address`, or -1 if the block does not hold that address. */
int graph_instructions_before(const struct graph *graph, const struct block *block, uint64_t address);

/* Whether taking the block's last instruction moves control, as a barrier's atom does not. */
static inline bool block_branches(const struct block *block)
{
    return block->branch != BRANCH_NONE && block->branch != BRANCH_BARRIER && block->branch != BRANCH_WAIT;
}

static inline uint32_t rules_code(struct trace_rules rules)
{
    return (uint32_t)rules.atoms | (uint32_t)rules.wait_takes_atom << 1 | (uint32_t)rules.return_stack << 2;
}
