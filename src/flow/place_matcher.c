#include "flow/place_matcher.h"

#include "base/arena.h"

#include <string.h>

bool is_listed(const char *const *list, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (!strcmp(list[i], name))
            return true;
    return false;
}

static bool symbol_listed(const struct taken_filter *wanted, const struct symbol *symbol)
{
    struct arena arena = { 0 };
    bool found =
        symbol && (is_listed(wanted->symbols, wanted->symbol_count, symbol->name) ||
                   is_listed(wanted->symbols, wanted->symbol_count, demangle(symbol->name, false, &arena)));
    arena_free(&arena);
    return found;
}

static bool binary_listed(const struct taken_filter *wanted, const char *path)
{
    return is_listed(wanted->binaries, wanted->binary_count, path) ||
           is_listed(wanted->binaries, wanted->binary_count, basename(path));
}

bool place_matches(struct place_matcher *matcher, struct image *image, uint64_t elf_address)
{
    const struct taken_filter *wanted = matcher->wanted;
    if (!filter_names_places(wanted))
        return true;
    if (!image || (wanted->binary_count && !binary_listed(wanted, image_path(image))))
        return false;
    if (!wanted->symbol_count)
        return true;
    const struct symbol *symbol = image_symbol(image, elf_address);
    const struct symbol *perf_symbol = image_perf_symbol(image, elf_address);
    if (symbol != matcher->symbol || perf_symbol != matcher->perf_symbol)
        *matcher =
            (struct place_matcher){ wanted, symbol, perf_symbol,
                                    symbol_listed(wanted, symbol) || symbol_listed(wanted, perf_symbol) };
    return matcher->symbol_matches;
}
