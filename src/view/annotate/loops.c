/* Loops among the instructions that ran. A jump backwards need not make one, since compilers move cold code
 * to the end, so this finds the edges whose target dominates their source, by the iteration of Cooper, Harvey
 * and Kennedy's "A Simple, Fast Dominance Algorithm". */
#include "view/annotate/listing.h"

struct arc {
    uint32_t from, to; /* lines */
    uint64_t count;
};

struct node {
    uint32_t first_arc, next_arc; /* arcs are grouped by source */
    uint32_t finished;            /* its place in depth-first postorder */
    uint32_t dominator;
    bool reached;
};

/* A node for each line, and one more, the root, that leads to each place where the function was entered. */
struct flow {
    struct node *nodes;
    uint32_t root;
    VEC(struct arc) arcs;
    VEC(uint32_t) postorder;
    VEC(uint32_t) stack;
};

static bool add_arc(struct flow *flow, const struct listing *listing, uint32_t from, uint64_t address,
                    uint64_t count)
{
    uint32_t to = listing_line_at(listing, address);
    if (to == NO_LINE || !count || !listing->lines.items[to].count.executions)
        return true;
    return vec_push(&flow->arcs, (struct arc){ from, to, count });
}

static bool add_arcs(struct flow *flow, const struct listing *listing, uint32_t from)
{
    const struct listed_instruction *line = &listing->lines.items[from];
    bool jumps = line->decoded.branch == BRANCH_JUMP, leaves = jumps || line->decoded.branch == BRANCH_RETURN;
    flow->nodes[from] =
        (struct node){ (uint32_t)flow->arcs.count, (uint32_t)flow->arcs.count, .dominator = NO_LINE };
    /* The oldest entry of a branch stack is an edge without the run that led to it. */
    if (!line->count.executions)
        return true;
    for (size_t i = 0; jumps && i < line->edge_count; i++)
        if (line->edges[i].to_image == image_index(listing->image) &&
            !add_arc(flow, listing, from, line->edges[i].to, line->edges[i].count))
            return false;
    if (leaves && !line->decoded.conditional)
        return true;
    uint64_t onward = line->count.executions - (jumps ? MIN(line->taken, line->count.executions) : 0);
    return add_arc(flow, listing, from, line->count.address + line->decoded.length, onward);
}

static bool search_from(struct flow *flow, uint32_t entry)
{
    flow->nodes[entry].reached = true;
    flow->nodes[entry].dominator = flow->root;
    bool ok = vec_push(&flow->stack, entry);
    while (ok && flow->stack.count) {
        uint32_t line = *vec_last(&flow->stack);
        struct node *node = &flow->nodes[line];
        if (node->next_arc == node[1].first_arc) {
            node->finished = (uint32_t)flow->postorder.count;
            flow->stack.count--;
            ok = vec_push(&flow->postorder, line);
            continue;
        }
        uint32_t to = flow->arcs.items[node->next_arc++].to;
        if (!flow->nodes[to].reached)
            ok = vec_push(&flow->stack, to);
        flow->nodes[to].reached = true;
    }
    return ok;
}

static uint32_t common_dominator(const struct flow *flow, uint32_t a, uint32_t b)
{
    while (a != b) {
        if (flow->nodes[a].finished < flow->nodes[b].finished)
            a = flow->nodes[a].dominator;
        else
            b = flow->nodes[b].dominator;
    }
    return a;
}

/* Whether any node's dominator moved up. */
static bool refine_dominators(struct flow *flow)
{
    bool changed = false;
    for (size_t i = flow->postorder.count; i--;) {
        uint32_t from = flow->postorder.items[i];
        for (uint32_t arc = flow->nodes[from].first_arc; arc < flow->nodes[from + 1].first_arc; arc++) {
            struct node *to = &flow->nodes[flow->arcs.items[arc].to];
            uint32_t dominator =
                to->dominator == NO_LINE ? from : common_dominator(flow, to->dominator, from);
            changed |= dominator != to->dominator;
            to->dominator = dominator;
        }
    }
    return changed;
}

static bool build(struct flow *flow, const struct listing *listing)
{
    for (uint32_t line = 0; line < flow->root; line++)
        if (!add_arcs(flow, listing, line))
            return false;
    flow->nodes[flow->root] =
        (struct node){ .first_arc = (uint32_t)flow->arcs.count, .finished = UINT32_MAX };
    for (uint32_t line = 0; line < flow->root; line++)
        if (listing->lines.items[line].count.executions && !flow->nodes[line].reached &&
            !search_from(flow, line))
            return false;
    while (refine_dominators(flow))
        continue;
    return true;
}

/* A loop was entered as often as its head ran without having come round. */
static void count_entries(const struct flow *flow, struct listing *listing)
{
    vec_each(arc, &flow->arcs) {
        if (flow->nodes[arc->to].finished < flow->nodes[arc->from].finished ||
            common_dominator(flow, arc->from, arc->to) != arc->to)
            continue;
        struct listed_instruction *head = &listing->lines.items[arc->to];
        uint64_t entries = head->loop_entries ? head->loop_entries : head->count.executions;
        head->loop_entries = entries > arc->count ? entries - arc->count : 1;
    }
}

void listing_find_loops(struct listing *listing)
{
    struct flow flow = { calloc(listing->lines.count + 1, sizeof *flow.nodes),
                         .root = (uint32_t)listing->lines.count };
    if (flow.nodes && build(&flow, listing))
        count_entries(&flow, listing);
    else
        listing->out_of_memory = true;
    free(flow.nodes);
    vec_free(&flow.arcs);
    vec_free(&flow.postorder);
    vec_free(&flow.stack);
}
