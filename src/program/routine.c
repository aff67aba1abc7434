#include "program/routine.h"

#include "program/image_internal.h"
#include "program/search.h"

#include <inttypes.h>

/* .eh_frame_hdr as every linker writes it: version 1, a 4-byte pointer and count, then pairs of 4-byte
 * offsets from the header to a function and to its FDE. */
enum {
    UNWIND_HEADER_SIZE = 12,
    UNWIND_ENTRY_SIZE = 8,
    FDE_START_AT = 8,
    FDE_SIZE_AT = 12,
    FDE_HEAD_SIZE = 16
};
static const uint8_t usual_unwind_header[] = { 1, 0x1b, 0x03, 0x3b };

static uint64_t unwind_header_address(struct image *image)
{
    GElf_Phdr header = { 0 };
    size_t count = 0;
    pthread_mutex_lock(&image->lock);
    if (image->elf.elf)
        elf_getphdrnum(image->elf.elf, &count);
    for (size_t i = 0; i < count && header.p_type != PT_GNU_EH_FRAME; i++)
        if (!gelf_getphdr(image->elf.elf, (int)i, &header))
            break;
    pthread_mutex_unlock(&image->lock);
    return header.p_type == PT_GNU_EH_FRAME ? header.p_vaddr : 0;
}

struct routines routines_of(struct image *image)
{
    struct routines routines = { .image = image };
    if (strcmp(image_path(image), UNKNOWN_NAME) == 0)
        return routines;
    routines.symbols = image_symbols(image, &routines.symbol_count);
    routines.unwind_address = unwind_header_address(image);
    size_t size = 0;
    const uint8_t *header =
        routines.unwind_address ? image_code(image, routines.unwind_address, &size) : NULL;
    if (size >= UNWIND_HEADER_SIZE && memcmp(header, usual_unwind_header, sizeof usual_unwind_header) == 0) {
        routines.unwind_entries = header + UNWIND_HEADER_SIZE;
        routines.unwind_count = MIN(load_u32(header + 8), (size - UNWIND_HEADER_SIZE) / UNWIND_ENTRY_SIZE);
    }
    return routines;
}

static uint64_t relative_to(uint64_t base, const uint8_t *offset)
{
    return base + (uint64_t)(int64_t)(int32_t)load_u32(offset);
}

static uint64_t unwound_start(const struct routines *routines, size_t index)
{
    return relative_to(routines->unwind_address, routines->unwind_entries + index * UNWIND_ENTRY_SIZE);
}

static uint64_t unwound_fde(const struct routines *routines, size_t index)
{
    return relative_to(routines->unwind_address, routines->unwind_entries + index * UNWIND_ENTRY_SIZE + 4);
}

/* An FDE in an unusual encoding does not repeat the start where this looks, and then gives no end. */
static uint64_t unwound_end(const struct routines *routines, size_t index)
{
    uint64_t start = unwound_start(routines, index);
    uint64_t fde = unwound_fde(routines, index);
    size_t size;
    const uint8_t *bytes = image_code(routines->image, fde, &size);
    if (size < FDE_HEAD_SIZE || relative_to(fde + FDE_START_AT, bytes + FDE_START_AT) != start)
        return start;
    return start + load_u32(bytes + FDE_SIZE_AT);
}

static size_t unwound_up_to(const struct routines *routines, uint64_t address)
{
    size_t low = 0, high = routines->unwind_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (unwound_start(routines, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t routines_fde(const struct routines *routines, uint64_t address)
{
    size_t begun = unwound_up_to(routines, address);
    return begun ? unwound_fde(routines, begun - 1) : 0;
}

/* `start` and `end` bound a stretch without symbols. */
static struct routine unnamed_at(const struct routines *routines, uint64_t address, uint64_t start,
                                 uint64_t end)
{
    size_t begun = unwound_up_to(routines, address);
    if (begun < routines->unwind_count)
        end = MIN(end, unwound_start(routines, begun));
    uint64_t function_end = begun ? unwound_end(routines, begun - 1) : 0;
    bool is_function = address < function_end;
    start = MAX(start, is_function ? unwound_start(routines, begun - 1) : function_end);
    end = is_function ? MIN(end, function_end) : end;
    return (struct routine){ start, end - start, NULL, is_function };
}

struct routine routine_at(const struct routines *routines, uint64_t address)
{
    size_t begun = count_up_to(routines->symbols, routines->symbol_count, sizeof *routines->symbols, address);
    const struct symbol *before = begun ? &routines->symbols[begun - 1] : NULL;
    if (begun && address - before->address < before->size)
        return (struct routine){ before->address, before->size, before, true };
    return unnamed_at(routines, address, begun ? before->address + before->size : 0,
                      begun < routines->symbol_count ? routines->symbols[begun].address : UINT64_MAX);
}

const char *routine_name(const struct routine *routine, const struct image *image, struct arena *arena)
{
    const char *name = NULL;
    if (routine->symbol)
        name = demangle(routine->symbol->name, false, arena);
    else if (routine->is_function)
        name = arena_printf(arena, "%s+0x%" PRIx64, basename(image_path(image)), routine->address);
    return name ? name : UNKNOWN_NAME;
}
