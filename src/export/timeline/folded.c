#include "export/timeline/folded.h"

struct folder {
    const struct call_tree *tree;
    bool by_time;
    uint64_t least;
    VEC(char) line;
    VEC(size_t) starts; /* of each function in the line */
};

static uint64_t weight_of(const struct folder *folder, uint32_t node)
{
    const struct call_node *at = &folder->tree->nodes.items[node];
    uint64_t weight = folder->by_time ? at->time_ns : at->instructions;
    return weight < folder->least ? 0 : weight;
}

static uint64_t own_weight(const struct folder *folder, uint32_t node)
{
    const struct call_node *nodes = folder->tree->nodes.items;
    uint64_t weight = weight_of(folder, node);
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        weight -= weight_of(folder, child);
    return weight;
}

/* The format has no escapes, so what would end a name or a line is replaced. */
static bool add_name(struct folder *folder, const char *name)
{
    size_t length = strlen(name);
    if (!vec_push(&folder->starts, folder->line.count) || !vec_reserve(&folder->line, length + 1))
        return false;
    if (folder->starts.count > 1)
        folder->line.items[folder->line.count++] = ';';
    for (size_t i = 0; i < length; i++) {
        bool special = name[i] == ';' || (uint8_t)name[i] < ' ' || name[i] == 0x7f;
        folder->line.items[folder->line.count++] = (char)(special ? '_' : name[i]);
    }
    return true;
}

bool write_folded(const struct call_tree *tree, bool by_time, uint64_t least, struct writer *writer)
{
    struct folder folder = { .tree = tree, .by_time = by_time, .least = least };
    bool ok = true;
    uint32_t left;
    for (uint32_t node = CALL_TREE_ROOT;
         ok && !writer->error && (node = call_nodes_next(&tree->nodes, node, &left));) {
        if (left && left <= folder.starts.count) {
            folder.starts.count -= left;
            folder.line.count = folder.starts.items[folder.starts.count];
        }
        ok = add_name(&folder, call_node_function(tree, &tree->nodes.items[node])->name);
        uint64_t weight = own_weight(&folder, node);
        if (ok && weight) {
            write_bytes(writer, folder.line.items, folder.line.count);
            write_char(writer, ' ');
            write_decimal(writer, weight);
            write_char(writer, '\n');
        }
    }
    vec_free(&folder.line);
    vec_free(&folder.starts);
    return ok;
}
