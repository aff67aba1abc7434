#include "flow/replay_filter.h"

#include <string.h>

enum { VERDICT_BITS = 16 };

/* A stride is the same code in every process, so its verdict holds in all. */
struct stride_verdict {
    const struct stride *stride;
    bool touches;
};

static const bool kept = true, dropped = false;

bool replay_filter_init(struct replay_filter *filter, struct program *program,
                        const struct taken_selection *selection, const struct taken_filter *wanted)
{
    *filter = (struct replay_filter){
        .selection = selection,
        .wanted = wanted,
        .by_place = wanted->binary_count || wanted->symbol_count,
        .places.program = program,
    };
    if (!filter->by_place)
        return true;
    filter->strides = calloc((size_t)1 << VERDICT_BITS, sizeof *filter->strides);
    return filter->strides && places_init(&filter->places, program);
}

void replay_filter_free(struct replay_filter *filter)
{
    places_free(&filter->places);
    free(filter->strides);
}

static bool listed(const char *const *list, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (!strcmp(list[i], name))
            return true;
    return false;
}

bool replay_filter_has_comm(const struct replay_filter *filter, int32_t tid, uint64_t time_ns)
{
    const struct taken_filter *wanted = filter->wanted;
    return !wanted->comm_count ||
           listed(wanted->comms, wanted->comm_count, program_comm(filter->places.program, tid, time_ns));
}

static bool symbol_listed(const struct taken_filter *wanted, const struct symbol *symbol)
{
    struct arena arena = { 0 };
    bool found =
        symbol && (listed(wanted->symbols, wanted->symbol_count, symbol->name) ||
                   listed(wanted->symbols, wanted->symbol_count, demangle(symbol->name, false, &arena)));
    arena_free(&arena);
    return found;
}

static bool place_listed(const struct taken_filter *wanted, const struct code_place *place)
{
    if (!place->mapping)
        return false;
    struct image *image = place->mapping->image;
    const char *path = image_path(image);
    if (wanted->binary_count && !listed(wanted->binaries, wanted->binary_count, path) &&
        !listed(wanted->binaries, wanted->binary_count, basename(path)))
        return false;
    return !wanted->symbol_count || symbol_listed(wanted, image_symbol(image, place->elf_address)) ||
           symbol_listed(wanted, image_perf_symbol(image, place->elf_address));
}

bool replay_filter_has_place(struct replay_filter *filter, const struct address_space *space,
                             uint64_t address)
{
    struct code_place *place = places_find(&filter->places, space, address);
    if (!place->memo)
        place->memo = place_listed(filter->wanted, place) ? &kept : &dropped;
    return place->memo == &kept;
}

bool replay_filter_touches(struct replay_filter *filter, const struct address_space *space,
                           const struct leg *leg)
{
    struct stride_verdict *verdict =
        &filter->strides[address_slot((uintptr_t)leg->stride >> 4, 0, VERDICT_BITS)];
    if (verdict->stride == leg->stride)
        return verdict->touches;
    *verdict = (struct stride_verdict){ .stride = leg->stride };
    for (uint32_t i = 0; i < leg->stride->count && !verdict->touches; i++)
        verdict->touches = replay_filter_has_place(filter, space, leg_branch(leg, i).from);
    return verdict->touches;
}
