#include "program/scopes.h"

#include "base/macros.h"
#include "base/sort.h"
#include "program/search.h"

#include <dwarf.h>

enum { DEEPEST_NESTING = 512 };

#define ATTRIBUTE_GNU_DISCRIMINATOR 0x2136

bool claims_add(claim_list *claims, Dwarf_Die *die, uint32_t owner, uint64_t lowest_code)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        if (start >= lowest_code && start < end && !vec_push(claims, (struct claim){ start, end, owner }))
            return false;
    return true;
}

static bool mark(boundary_list *boundaries, uint64_t address, uint32_t owner)
{
    if (boundaries->count && vec_last(boundaries)->address == address)
        boundaries->count--;
    return vec_push(boundaries, (struct boundary){ address, owner });
}

/* Ends the open claims that do not reach past `address`. */
static bool close_claims(claim_list *open, uint64_t address, boundary_list *boundaries)
{
    while (open->count && vec_last(open)->end <= address) {
        uint64_t end = vec_last(open)->end;
        while (open->count && vec_last(open)->end <= end)
            open->count--;
        if (!mark(boundaries, end, open->count ? vec_last(open)->owner : NO_OWNER))
            return false;
    }
    return true;
}

bool claims_flatten(const claim_list *claims, boundary_list *boundaries)
{
    if (!claims->count)
        return true;
    claim_list open = { 0 };
    uint32_t *order = sort_order(claims->items, claims->count, sizeof *claims->items);
    bool ok = order != NULL;
    for (size_t i = 0; ok && i < claims->count; i++) {
        struct claim claim = claims->items[order[i]];
        ok = close_claims(&open, claim.start, boundaries) && vec_push(&open, claim) &&
             mark(boundaries, claim.start, claim.owner);
    }
    ok = ok && close_claims(&open, UINT64_MAX, boundaries);
    free(order);
    vec_free(&open);
    return ok;
}

uint32_t owner_at(const boundary_list *boundaries, uint64_t address)
{
    size_t before = vec_count_up_to(boundaries, address);
    return before ? boundaries->items[before - 1].owner : NO_OWNER;
}

struct scope_walk {
    struct scopes *scopes;
    claim_list claims;
    uint64_t lowest_code;
    const void *furthest; /* damaged sibling links must not lead back into what was read */
};

static bool may_hold_code(int tag)
{
    switch (tag) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}

static bool walk_children(struct scope_walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth);

static bool walk_die(struct scope_walk *walk, Dwarf_Die *die, uint32_t parent, unsigned depth)
{
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
        return !may_hold_code(tag) || walk_children(walk, die, parent, depth);
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return walk_children(walk, die, tag == DW_TAG_subprogram ? NO_OWNER : parent, depth);
    if (tag == DW_TAG_inlined_subroutine && parent == NO_OWNER)
        return true;

    uint32_t index = (uint32_t)walk->scopes->list.count;
    size_t earlier_claims = walk->claims.count;
    struct scope scope = { .die = *die, .parent = tag == DW_TAG_subprogram ? NO_OWNER : parent };
    if (!vec_push(&walk->scopes->list, scope) || !claims_add(&walk->claims, die, index, walk->lowest_code))
        return false;
    bool dropped = tag == DW_TAG_subprogram && walk->claims.count == earlier_claims;
    return walk_children(walk, die, dropped ? NO_OWNER : index, depth);
}

static bool walk_children(struct scope_walk *walk, Dwarf_Die *die, uint32_t scope, unsigned depth)
{
    Dwarf_Die child;
    if (depth == DEEPEST_NESTING)
        return true;
    for (int end = dwarf_child(die, &child); !end && child.addr > walk->furthest;
         end = dwarf_siblingof(&child, &child)) {
        walk->furthest = child.addr;
        if (!walk_die(walk, &child, scope, depth + 1))
            return false;
    }
    return true;
}

bool scopes_read(struct scopes *scopes, Dwarf_Die *unit, uint64_t lowest_code)
{
    struct scope_walk walk = { .scopes = scopes, .lowest_code = lowest_code, .furthest = unit->addr };
    bool ok = walk_children(&walk, unit, NO_OWNER, 0) && claims_flatten(&walk.claims, &scopes->boundaries);
    vec_free(&walk.claims);
    return ok;
}

static uint32_t number_or(Dwarf_Attribute *attribute, uint32_t otherwise)
{
    Dwarf_Word value;
    return dwarf_formudata(attribute, &value) == 0 ? (uint32_t)value : otherwise;
}

static const char *linkage_name(Dwarf_Die *die)
{
    static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
    Dwarf_Attribute attribute;
    const char *name = NULL;
    for (size_t i = 0; !name && i < LENGTH_OF(names); i++)
        name = dwarf_formstring(dwarf_attr_integrate(die, names[i], &attribute));
    return name;
}

const struct scope *scopes_describe(struct scopes *scopes, uint32_t index)
{
    struct scope *scope = &scopes->list.items[index];
    if (scope->described)
        return scope;
    Dwarf_Die *die = &scope->die;
    Dwarf_Attribute attribute;
    scope->described = true;
    scope->function = linkage_name(die);
    scope->function_line = number_or(dwarf_attr_integrate(die, DW_AT_decl_line, &attribute), 0);
    scope->call_file = number_or(dwarf_attr(die, DW_AT_call_file, &attribute), UINT32_MAX);
    scope->call_line = number_or(dwarf_attr(die, DW_AT_call_line, &attribute), 0);
    scope->call_discriminator = number_or(dwarf_attr(die, ATTRIBUTE_GNU_DISCRIMINATOR, &attribute), 0);
    return scope;
}

void scopes_free(struct scopes *scopes)
{
    vec_free(&scopes->list);
    vec_free(&scopes->boundaries);
}
