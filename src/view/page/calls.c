/* The page's callers and callees, from the profile's edges, and its flame graph, from the call tree. */
#include "view/page/page.h"

#include "base/sort.h"
#include "profile/call_tree.h"

enum { MOST_CALL_PAIRS = 80000, MOST_FLAME_NODES = 30000, FLAME_BUDGET = 2 << 20 };

struct call_pair {
    uint64_t rarity; /* sorts the most frequent first */
    uint64_t caller, callee;
};

static void count_calls(struct page *page, const struct count_part *part, struct map *counts)
{
    vec_each(edge, &part->edges) {
        int64_t callee =
            edge->branch == BRANCH_RETURN ? NO_FUNCTION : page_function_at(page, edge->to_image, edge->to);
        if (callee == NO_FUNCTION ||
            !edge_is_call(edge, part->image, &annotation_row(&page->annotation, (size_t)callee)->routine))
            continue;
        int64_t caller = page_function_at(page, part->image, edge->from);
        if (caller == NO_FUNCTION)
            continue;
        uint64_t *count = map_at(counts, (uint64_t)caller, (uint64_t)callee);
        page->out_of_memory |= !count;
        if (count)
            *count += edge->count;
    }
}

/* A flat list of caller, callee and count. */
void page_write_calls(struct page *page)
{
    struct map counts = { 0 };
    VEC(struct call_pair) pairs = { 0 };
    vec_each(part, &page->annotation.annotator.counts->parts)
        count_calls(page, part, &counts);
    for (const struct map_entry *entry = counts.entries; entry && entry < counts.entries + counts.capacity;
         entry++)
        if (entry->used && !vec_push(&pairs, (struct call_pair){ ~entry->value, entry->key, entry->subkey }))
            page->out_of_memory = true;
    uint32_t *order = sort_order(pairs.items, pairs.count, sizeof *pairs.items);
    page->out_of_memory |= !order;
    write_string(&page->writer, "\"calls\":[");
    for (size_t i = 0; order && i < MIN(pairs.count, MOST_CALL_PAIRS); i++) {
        const struct call_pair *pair = &pairs.items[order[i]];
        write_string(&page->writer, i ? "," : "");
        write_decimal(&page->writer, pair->caller);
        write_next_number(&page->writer, pair->callee);
        write_next_number(&page->writer, ~pair->rarity);
    }
    write_string(&page->writer, "],\n");
    if (pairs.count > MOST_CALL_PAIRS)
        page_omit(page, "Callers and callees show the most frequent %d of %zu pairs.", MOST_CALL_PAIRS,
                  pairs.count);
    free(order);
    vec_free(&pairs);
    map_free(&counts);
}

struct flame {
    struct page *page;
    struct call_tree tree;
    int64_t *ranks; /* by the tree's function */
};

static void rank_functions(struct flame *flame)
{
    vec_each(function, &flame->tree.functions.list) {
        const struct function *called = *function;
        flame->ranks[called->index] =
            called->image && called->address
                ? page_function_at(flame->page, image_index(called->image), called->address)
                : NO_FUNCTION;
    }
}

/* By rank. A recursive function counts only at its outermost call. */
static void write_inclusive(struct flame *flame)
{
    struct page *page = flame->page;
    const struct call_node *nodes = flame->tree.nodes.items;
    struct {
        uint64_t instructions, depth;
    } *totals = calloc(page->function_count + 1, sizeof *totals); /* the first is for NO_FUNCTION */
    page->out_of_memory |= !totals;
    for (uint32_t node = CALL_TREE_ROOT, next, left; totals; node = next) {
        next = call_nodes_next(&flame->tree.nodes, node, &left);
        if (next == CALL_TREE_ROOT)
            break;
        for (; left; left--, node = nodes[node].parent)
            totals[flame->ranks[nodes[node].function] + 1].depth--;
        size_t slot = (size_t)(flame->ranks[nodes[next].function] + 1);
        totals[slot].instructions += totals[slot].depth++ ? 0 : nodes[next].instructions;
    }
    write_string(&page->writer, "\"inclusive\":[");
    for (size_t rank = 0; totals && rank < page->function_count; rank++) {
        write_string(&page->writer, rank ? "," : "");
        write_decimal(&page->writer, totals[rank + 1].instructions);
    }
    write_string(&page->writer, "],\n");
    free(totals);
}

/* Largest first, which puts every parent before its children. A flat list of the parent's place, the
 * function's rank or name, instructions and calls. Returns how many nodes were written. */
static size_t write_nodes(struct flame *flame, const uint32_t *order, uint32_t *places)
{
    struct writer *writer = &flame->page->writer;
    uint64_t end = writer_position(writer) + FLAME_BUDGET;
    size_t count = 0;
    for (; count < MIN(flame->tree.nodes.count, MOST_FLAME_NODES) && writer_position(writer) < end; count++) {
        const struct call_node *node = &flame->tree.nodes.items[order[count]];
        bool is_root = order[count] == CALL_TREE_ROOT;
        places[order[count]] = (uint32_t)count;
        write_format(writer, "%s%u,", count ? "," : "", is_root ? 0 : places[node->parent]);
        if (is_root || flame->ranks[node->function] == NO_FUNCTION)
            page_write_name(writer, is_root ? "all" : call_node_function(&flame->tree, node)->name);
        else
            write_signed(writer, flame->ranks[node->function]);
        write_next_number(writer, node->instructions);
        write_next_number(writer, node->calls);
    }
    return count;
}

static void write_tree(struct flame *flame)
{
    struct page *page = flame->page;
    size_t count = flame->tree.nodes.count;
    uint64_t *smallness = malloc((count + 1) * sizeof *smallness);
    for (size_t i = 0; smallness && i < count; i++)
        smallness[i] = i == CALL_TREE_ROOT ? 0 : ~flame->tree.nodes.items[i].instructions;
    uint32_t *order = smallness ? sort_order(smallness, count, sizeof *smallness) : NULL;
    free(smallness);
    uint32_t *places = calloc(count + 1, sizeof *places);
    page->out_of_memory |= !order || !places;
    write_string(&page->writer, "\"flame\":[");
    size_t written = order && places ? write_nodes(flame, order, places) : count;
    write_string(&page->writer, "],\n");
    if (written < count)
        page_omit(page, "The flame graph shows the largest %zu of %zu call stacks.", written, count);
    free(places);
    free(order);
}

void page_write_flame(struct page *page)
{
    const struct taken_profile *profile = page->annotation.annotator.profile;
    struct flame flame = { .page = page };
    struct taken_error err;
    if (!(profile->sources & PROFILE_TRACE) || !profile->input->recording.streams.count ||
        page->annotation.annotator.measure != MEASURE_INSTRUCTIONS)
        return;
    /* The replay meets the gaps that counting has already reported. */
    profile->input->warnings.repeating = true;
    bool built = call_tree_build(&flame.tree, profile->input, &profile->selection, &err);
    profile->input->warnings.repeating = false;
    if (!built) {
        page_omit(page, "The flame graph is left out: %s.", err.message);
    } else if ((flame.ranks = calloc(flame.tree.functions.list.count + 1, sizeof *flame.ranks))) {
        rank_functions(&flame);
        write_inclusive(&flame);
        write_tree(&flame);
    } else {
        page->out_of_memory = true;
    }
    free(flame.ranks);
    call_tree_free(&flame.tree);
}
