/* Following the runs of a branch list through their code. */
#include "profile/branch_list_messages.h"

#include "flow/graph.h"

#include <inttypes.h>

static const struct warning_kind runs_unplaced = {
    "branch-list-runs-cut", "use the very binaries that were recorded, and record without the return stack",
    true
};

struct block_count {
    uint64_t ran, taken;
};

struct expansion {
    const BranchListBinary *binary;
    struct image *image;
    const struct segment *segments;
    size_t segment_count;
    uint64_t kernel_bias;
    struct graph graph;
    VEC(struct block_count) counts; /* by block */
    struct trace_health *health;
};

static uint64_t kernel_bias(struct image *image, const BranchListKernel *kernel)
{
    if (!kernel || !kernel->start_address)
        return 0;
    uint64_t start;
    struct segment text;
    if (image_symbol_named(image, *kernel->start_symbol ? kernel->start_symbol : "_stext", &start))
        return kernel->start_address - start;
    return image_section(image, ".text", &text) ? kernel->start_address - text.address : 0;
}

/* BLOCK_NONE if the image has no code there. */
static uint32_t block_at(struct expansion *expansion, uint64_t address, bool is_file_offset, enum isa isa)
{
    for (size_t i = 0; i < expansion->segment_count; i++) {
        const struct segment *segment = &expansion->segments[i];
        uint64_t within = address - (is_file_offset ? segment->file_offset : segment->address);
        if (!segment->executable || within >= segment->size)
            continue;
        struct mapping mapping = { segment->address, segment->address + segment->size,
                                   .image = expansion->image };
        struct code code = { .id = (uint32_t)i, .bytes = segment->bytes, .size = segment->size };
        struct trace_rules rules = { .atoms = true,
                                     .wait_takes_atom = !expansion->binary->wait_takes_no_atom };
        uint32_t unit = graph_unit(&expansion->graph, &mapping, &code, 0, rules);
        return graph_block(&expansion->graph, unit, segment->address + within, isa);
    }
    return BLOCK_NONE;
}

static uint32_t first_block(struct expansion *expansion, uint64_t listed_address)
{
    uint64_t address = (listed_address & ~(uint64_t)1) - expansion->kernel_bias;
    enum isa image_wide = image_isa(expansion->image, address);
    enum isa isa = listed_address & 1                               ? ISA_T32
                   : image_wide == ISA_A32 || image_wide == ISA_T32 ? ISA_A32
                                                                    : ISA_A64;
    return block_at(expansion, address, expansion->binary->addresses_are_file_offsets, isa);
}

static uint32_t next_block(struct expansion *expansion, uint32_t id, bool taken)
{
    uint32_t next = graph_next(&expansion->graph, id, taken);
    const struct block *block = graph_at(&expansion->graph, next);
    return block->ending == ENDING_OUTSIDE ? block_at(expansion, block->address, false, block->isa) : next;
}

static bool count_block(struct expansion *expansion, uint32_t id, bool taken, uint64_t count)
{
    while (expansion->counts.count <= id)
        if (!vec_push(&expansion->counts, (struct block_count){ 0 }))
            return false;
    expansion->counts.items[id].ran += count;
    expansion->counts.items[id].taken += taken ? count : 0;
    return true;
}

/* Atoms after a taken indirect branch, as a return stack leaves, have no known place. */
static bool follow_run(struct expansion *expansion, uint32_t id, const BranchListRun *run)
{
    if (!listed_run_is_whole(run)) {
        expansion->health->gaps[GAP_BAD_PACKET].count++;
        return true;
    }
    for (uint32_t bit = 0; bit < run->bit_count;) {
        const struct block *block = graph_at(&expansion->graph, id);
        if (!id || !block->instructions) {
            expansion->health->gaps[GAP_NO_CODE].count++;
            break;
        }
        bool takes_atom = block->ending != ENDING_FALLS;
        bool taken = takes_atom && run->bits.data[bit / 8] >> bit % 8 & 1;
        bit += takes_atom;
        if (!count_block(expansion, id, taken, run->count))
            return false;
        if (taken && block->ending == ENDING_INDIRECT) {
            expansion->health->gaps[GAP_UNKNOWN_PATH].count += bit < run->bit_count;
            break;
        }
        id = next_block(expansion, id, taken);
    }
    return true;
}

static bool add_block(const struct expansion *expansion, uint32_t id, struct count_part *part)
{
    const struct graph *graph = &expansion->graph;
    const struct block *block = graph_at(graph, id);
    struct block_count count = expansion->counts.items[id];
    struct code_range range = { .address = block->address,
                                .count = count.ran,
                                .size = block->size,
                                .instructions = block->instructions,
                                .isa = block->isa };
    struct code_edge edge = { .from = graph_last_address(graph, block),
                              .to = block->target,
                              .count = count.taken,
                              .to_image = part->image,
                              .branch = block->branch };
    bool has_edge = count.taken && block->ending == ENDING_BIT && block_branches(block);
    return count_part_add_range(part, range, graph->lengths.items + block->lengths) &&
           (!has_edge || vec_push(&part->edges, edge));
}

static bool add_blocks(const struct expansion *expansion, struct counts *counts)
{
    for (uint32_t id = 0; id < expansion->counts.count; id++) {
        if (!expansion->counts.items[id].ran)
            continue;
        struct count_part *part =
            counts_part(counts, image_index(expansion->image), (struct thread_id){ NO_ID, NO_ID });
        if (!part || !add_block(expansion, id, part))
            return false;
    }
    return true;
}

static bool follow_runs(struct expansion *expansion)
{
    const BranchListBinary *binary = expansion->binary;
    for (size_t i = 0; i < binary->n_addresses; i++) {
        const BranchListAddress *address = binary->addresses[i];
        uint32_t first = first_block(expansion, address->address);
        for (size_t j = 0; j < address->n_runs; j++)
            if (!follow_run(expansion, first, address->runs[j]))
                return false;
    }
    return !expansion->graph.failed;
}

static bool expand_binary(struct program *program, const BranchListBinary *binary, struct counts *counts)
{
    struct expansion expansion = { .binary = binary, .health = &counts->health };
    expansion.image = listed_image(program, binary);
    if (!expansion.image)
        return false;
    /* Asking for code is what warns of a binary that is missing. */
    size_t size;
    image_code(expansion.image, 0, &size);
    expansion.segments = image_segments(expansion.image, &expansion.segment_count);
    expansion.kernel_bias = kernel_bias(expansion.image, binary->kernel);
    bool ok = graph_init(&expansion.graph) && follow_runs(&expansion) && add_blocks(&expansion, counts);
    graph_free(&expansion.graph);
    vec_free(&expansion.counts);
    return ok;
}

static bool expand_message(void *context, const BranchList *message)
{
    struct taken_profile *profile = context;
    for (size_t i = 0; i < message->n_binaries; i++)
        if (!expand_binary(profile->input->program, message->binaries[i], &profile->counts))
            return false;
    return counts_normalise(&profile->counts);
}

static void warn_of_cut_runs(const struct taken_profile *profile)
{
    const struct gap_total *gaps = profile->counts.health.gaps;
    uint64_t cut = gaps[GAP_NO_CODE].count + gaps[GAP_UNKNOWN_PATH].count + gaps[GAP_BAD_PACKET].count;
    if (cut)
        warnings_add(&profile->input->warnings, &runs_unplaced, cut,
                     "runs of the branch list are not counted to their end: %" PRIu64
                     " leave the code that is available, %" PRIu64
                     " go on after an indirect branch, and %" PRIu64 " lack their bits",
                     gaps[GAP_NO_CODE].count, gaps[GAP_UNKNOWN_PATH].count, gaps[GAP_BAD_PACKET].count);
}

bool profile_add_branch_list(struct taken_profile *profile, struct taken_error *err)
{
    if (!branch_list_visit(profile->input, &profile->selection, expand_message, profile,
                           &profile->counts.health, err))
        return false;
    warn_of_cut_runs(profile);
    profile->sources |= PROFILE_BRANCH_LIST;
    return true;
}
