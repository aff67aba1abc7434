#include "profile/call_tree.h"

#include "base/error.h"
#include "flow/calls.h"
#include "flow/replay.h"

enum { MOST_NODES = 1 << 23 };

static const struct warning_kind too_many_stacks = {
    "too-many-stacks", "choose a part of the recording with --time, --tid or --pid", false
};

/* A stack that began in mid-call learns of its outer frames last, so it grows a tree of its own, which joins
 * the whole when the stack ends. A frame's note is its node, or CALL_TREE_ROOT if there was no room for one.
 */
struct builder {
    struct call_tree *tree;
    VEC(call_node_list *) growing; /* what the stacks' `observed` point to */
    size_t node_count;             /* in all trees */
    uint64_t unlisted_calls;
};

/* Finds or adds a child, and moves it to the front, where the next search is likely to want it. */
static uint32_t child_of(call_node_list *nodes, uint32_t parent, uint32_t function, bool may_add)
{
    uint32_t *link = &nodes->items[parent].first_child, child;
    while ((child = *link) && nodes->items[child].function != function)
        link = &nodes->items[child].next_sibling;
    if (child)
        *link = nodes->items[child].next_sibling;
    else if (may_add && vec_push(nodes, (struct call_node){ .function = function, .parent = parent }))
        child = (uint32_t)nodes->count - 1;
    else
        return CALL_TREE_ROOT;
    nodes->items[child].next_sibling = nodes->items[parent].first_child;
    nodes->items[parent].first_child = child;
    return child;
}

static call_node_list *nodes_of(struct builder *builder, struct call_stack *stack)
{
    if (!stack->observed && vec_reserve(&builder->growing, 1) &&
        (stack->observed = calloc(1, sizeof(call_node_list))))
        builder->growing.items[builder->growing.count++] = stack->observed;
    call_node_list *nodes = stack->observed;
    return nodes && vec_cover(nodes, CALL_TREE_ROOT) ? nodes : NULL;
}

/* Puts a new node between the root and all its children. */
static bool add_outer(call_node_list *nodes, struct frame *frame)
{
    uint32_t children = nodes->items[CALL_TREE_ROOT].first_child;
    frame->note = (uint32_t)nodes->count;
    if (!vec_push(nodes, (struct call_node){ .function = frame->function->index, .first_child = children }))
        return false;
    for (uint32_t child = children; child; child = nodes->items[child].next_sibling)
        nodes->items[child].parent = frame->note;
    nodes->items[CALL_TREE_ROOT].first_child = frame->note;
    return true;
}

static bool enter(void *context, struct call_stack *stack, bool outer)
{
    struct builder *builder = context;
    struct frame *frame = vec_last(&stack->frames);
    call_node_list *nodes = nodes_of(builder, stack);
    if (!nodes)
        return false;
    if (outer)
        return add_outer(nodes, frame);
    bool first = stack->frames.count == 1, has_room = builder->node_count < MOST_NODES || first;
    size_t count = nodes->count;
    if (!first && !frame[-1].note) {
        builder->unlisted_calls++;
        return true;
    }
    frame->note = child_of(nodes, first ? CALL_TREE_ROOT : frame[-1].note, frame->function->index, has_room);
    builder->node_count += nodes->count - count;
    builder->unlisted_calls += !frame->note;
    return frame->note || !has_room;
}

static bool leave(void *context, struct call_stack *stack)
{
    (void)context;
    const struct frame *frame = vec_last(&stack->frames);
    struct call_node *node = &((call_node_list *)stack->observed)->items[frame->note];
    node->calls += frame->kind != FRAME_FOUND;
    node->instructions += stack->now.instructions - frame->start.instructions;
    node->time_ns += stack->now.time_ns - frame->start.time_ns;
    return true;
}

static void add_totals(struct call_node *into, const struct call_node *from)
{
    into->calls += from->calls;
    into->instructions += from->instructions;
    into->time_ns += from->time_ns;
}

/* Walks both trees together, parents first. */
static bool merge(call_node_list *whole, const call_node_list *part)
{
    uint32_t into = CALL_TREE_ROOT, left;
    for (uint32_t from = CALL_TREE_ROOT; (from = call_nodes_next(part, from, &left));) {
        while (left--)
            into = whole->items[into].parent;
        into = child_of(whole, into, part->items[from].function, true);
        if (!into)
            return false;
        add_totals(&whole->items[into], &part->items[from]);
    }
    return true;
}

static bool end(void *context, struct call_stack *stack)
{
    struct builder *builder = context;
    call_node_list *whole = &builder->tree->nodes, *part = stack->observed;
    size_t before = whole->count + part->count - 1;
    bool merged = merge(whole, part);
    builder->node_count -= MIN(before - whole->count, builder->node_count);
    vec_free(part);
    return merged;
}

bool call_tree_build(struct call_tree *tree, struct taken_input *input,
                     const struct taken_selection *selection, struct taken_error *err)
{
    *tree = (struct call_tree){ .timed = replay_is_timed(&input->recording) };
    struct builder builder = { .tree = tree };
    struct call_observer observer = { enter, leave, end, &builder };
    bool ok = (vec_cover(&tree->nodes, CALL_TREE_ROOT) || fail_no_memory(err)) &&
              calls_follow(input, selection, &tree->functions, &observer, err);
    vec_each(nodes, &builder.growing) {
        vec_free(*nodes);
        free(*nodes);
    }
    vec_free(&builder.growing);
    if (!ok) {
        call_tree_free(tree);
        return false;
    }
    struct call_node *root = &tree->nodes.items[CALL_TREE_ROOT];
    for (uint32_t child = root->first_child; child; child = tree->nodes.items[child].next_sibling)
        add_totals(root, &tree->nodes.items[child]);
    if (builder.unlisted_calls)
        warnings_add(&input->warnings, &too_many_stacks, builder.unlisted_calls,
                     "a call whose stack is not among the first %d counts as part of its caller", MOST_NODES);
    return true;
}

void call_tree_free(struct call_tree *tree)
{
    vec_free(&tree->nodes);
    functions_free(&tree->functions);
    *tree = (struct call_tree){ 0 };
}

struct call_node call_node_self(const struct call_tree *tree, const struct call_node *node)
{
    struct call_node self = *node;
    for (uint32_t child = node->first_child; child; child = tree->nodes.items[child].next_sibling) {
        self.instructions -= tree->nodes.items[child].instructions;
        self.time_ns -= tree->nodes.items[child].time_ns;
    }
    return self;
}

uint32_t call_nodes_next(const call_node_list *list, uint32_t node, uint32_t *left)
{
    const struct call_node *nodes = list->items;
    *left = 0;
    if (nodes[node].first_child)
        return nodes[node].first_child;
    for (; node; node = nodes[node].parent) {
        ++*left;
        if (nodes[node].next_sibling)
            break;
    }
    return nodes[node].next_sibling;
}
