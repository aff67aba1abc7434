/* The replay folded by call stack: one node for each distinct stack, over all selected threads. */
#pragma once

#include "flow/functions.h"
#include "input/input.h"

#include <taken/profile.h>

enum { CALL_TREE_ROOT = 0 }; /* has no function; as a link, it means none */

struct call_node {
    uint32_t function; /* index in the tree's functions */
    uint32_t parent, first_child, next_sibling;
    uint64_t calls;
    uint64_t instructions, time_ns; /* callees included */
};

typedef VEC(struct call_node) call_node_list;

struct call_tree {
    call_node_list nodes; /* a parent comes before its children */
    struct functions functions;
    bool timed; /* false: every time_ns is 0 */
};

/* Replays the input. Fails with TAKEN_EMPTY if it holds no instruction trace. `selection` may be NULL. */
bool call_tree_build(struct call_tree *tree, struct taken_input *input,
                     const struct taken_selection *selection, struct taken_error *err);
void call_tree_free(struct call_tree *tree);

static inline const struct function *call_node_function(const struct call_tree *tree,
                                                        const struct call_node *node)
{
    return tree->functions.list.items[node->function];
}

/* What a node ran itself, without its callees: a copy with `instructions` and `time_ns` reduced. */
struct call_node call_node_self(const struct call_tree *tree, const struct call_node *node);

/* The node after `node` in a walk that starts at the root, visits parents first and ends at the root again.
 * *left is how many nodes the walk has finished with on the way. */
uint32_t call_nodes_next(const call_node_list *list, uint32_t node, uint32_t *left);
