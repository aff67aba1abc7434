/* From overlapping ranges to single instructions. */
#include "profile/profile.h"

#include "program/search.h"

enum { LONGEST_RANGE = UINT8_MAX * LONGEST_INSTRUCTION };

/* The entry for `address`, added if it is new, at or after *position. Ranges come by address, so an insertion
 * moves at most a few ranges' worth of entries. */
static struct instruction_count *entry_for(instruction_list *list, size_t *position, uint64_t address)
{
    while (*position < list->count && list->items[*position].address < address)
        ++*position;
    if (*position < list->count && list->items[*position].address == address)
        return &list->items[*position];
    if (!vec_reserve(list, 1))
        return NULL;
    struct instruction_count *entry = &list->items[*position];
    memmove(entry + 1, entry, (list->count++ - *position) * sizeof *entry);
    *entry = (struct instruction_count){ .address = address };
    return entry;
}

struct expansion {
    instruction_list *list;
    size_t settled; /* entries before this one lie before everything still to come */
    uint64_t first, last;
};

static bool add_range(struct expansion *expansion, const struct code_range *range, const uint8_t *lengths)
{
    instruction_list *list = expansion->list;
    while (expansion->settled < list->count && list->items[expansion->settled].address < range->address)
        expansion->settled++;
    size_t position = expansion->settled;
    uint64_t address = range->address;
    for (unsigned i = 0; i < range->instructions; address += lengths[i++]) {
        if (address < expansion->first || address > expansion->last)
            continue;
        struct instruction_count *entry = entry_for(list, &position, address);
        if (!entry)
            return false;
        entry->executions += range->count;
        entry->cycles += range_cycles_of(range, i);
        entry->length = lengths[i];
        entry->isa = range->isa;
    }
    return true;
}

static bool add_sample(struct expansion *expansion, const struct code_sample *sample)
{
    struct instruction_count *entry = entry_for(expansion->list, &expansion->settled, sample->address);
    if (entry) {
        entry->samples = sample->count;
        entry->weight = sample->weight;
    }
    return entry;
}

bool profile_instructions_between(const struct count_part *part, uint64_t first, uint64_t last,
                                  instruction_list *instructions)
{
    struct expansion expansion = { instructions, instructions->count, first, last };
    size_t range = first > LONGEST_RANGE ? vec_count_up_to(&part->ranges, first - LONGEST_RANGE) : 0;
    size_t sample = first ? vec_count_up_to(&part->samples, first - 1) : 0;
    size_t range_end = vec_count_up_to(&part->ranges, last),
           sample_end = vec_count_up_to(&part->samples, last);
    bool ok = true;
    while (ok && (range < range_end || sample < sample_end)) {
        if (sample == sample_end ||
            (range < range_end && part->ranges.items[range].address <= part->samples.items[sample].address)) {
            const struct code_range *next = &part->ranges.items[range++];
            ok = add_range(&expansion, next, part->lengths.items + next->lengths);
        } else {
            ok = add_sample(&expansion, &part->samples.items[sample++]);
        }
    }
    return ok;
}

bool profile_instructions(const struct count_part *part, instruction_list *instructions)
{
    return profile_instructions_between(part, 0, UINT64_MAX, instructions);
}
