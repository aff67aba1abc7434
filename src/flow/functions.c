#include "flow/functions.h"

#include "program/landing_pads.h"

#include <inttypes.h>
#include <string.h>

static const struct {
    const char *part; /* of the name */
    enum function_role role;
} roles[] = {
    { "setjmp", FUNCTION_SETJMP },
    { "longjmp", FUNCTION_UNWINDER },
    { "_Unwind_", FUNCTION_UNWINDER },
};

static const char *const switchers[] = { "swapcontext", "setcontext", "jump_fcontext", "ontop_fcontext" };

/* Whole names only, since a mistake here would cut stacks short. A version may follow. */
static bool is_switcher(const struct symbol *symbol)
{
    const char *name = symbol->name + strspn(symbol->name, "_");
    size_t length = strcspn(name, "@");
    for (size_t i = 0; i < LENGTH_OF(switchers); i++)
        if (strlen(switchers[i]) == length && !strncmp(name, switchers[i], length))
            return !symbol->is_stub;
    return false;
}

static enum function_role role_of(const struct symbol *symbol)
{
    for (size_t i = 0; i < LENGTH_OF(roles); i++)
        if (strstr(symbol->name, roles[i].part))
            return roles[i].role;
    return is_switcher(symbol) ? FUNCTION_SWITCHER : FUNCTION_PLAIN;
}

static const char *nameless(struct arena *arena, const struct image *image, uint64_t address)
{
    if (!image)
        return UNKNOWN_NAME;
    const char *binary = basename(image_path(image));
    return address ? arena_printf(arena, "%s+0x%" PRIx64, binary, address)
                   : arena_printf(arena, "[%s]", binary);
}

static bool describe(struct function *function, struct arena *arena)
{
    if (!function->symbol) {
        function->name = nameless(arena, function->image, function->address);
        function->family = hash_pair((uintptr_t)function->image, function->address);
        return function->name;
    }
    const char *name = function->symbol->name, *cold = strstr(name, ".cold");
    function->family =
        hash_pair((uintptr_t)function->image, hash_bytes(name, cold ? (size_t)(cold - name) : strlen(name)));
    function->role = role_of(function->symbol);
    function->name = demangle(name, false, arena);
    return function->name;
}

static const struct function *intern(struct functions *functions, uint64_t key, uint64_t subkey,
                                     struct function wanted)
{
    uint64_t *number = map_at(&functions->index_of, key, subkey);
    if (!number)
        return NULL;
    if (*number)
        return functions->list.items[*number - 1];
    wanted.index = (uint32_t)functions->list.count;
    if (!wanted.name && !describe(&wanted, &functions->arena))
        return NULL;
    struct function *function = arena_copy(&functions->arena, &wanted, sizeof wanted);
    if (!function || !vec_push(&functions->list, function))
        return NULL;
    *number = functions->list.count;
    return function;
}

const struct function *functions_at(struct functions *functions, struct image *image, uint64_t address,
                                    bool entered)
{
    struct function wanted = { .image = image };
    if (image) {
        if (!vec_cover(&functions->routines, image_index(image)))
            return NULL;
        struct routines *routines = &functions->routines.items[image_index(image)];
        if (!routines->image)
            *routines = routines_of(image);
        struct routine routine = routine_at(routines, address);
        wanted.symbol = routine.symbol;
        wanted.address = routine.is_function ? routine.address : entered ? address : 0;
        wanted.size = routine.is_function ? routine.size : 0;
    }
    return intern(functions, wanted.symbol ? (uintptr_t)wanted.symbol : (uintptr_t)image, wanted.address,
                  wanted);
}

const struct function *functions_marker(struct functions *functions, const char *name)
{
    struct function wanted = { .role = FUNCTION_MARKER, .name = name };
    return intern(functions, 1, hash_bytes(name, strlen(name)), wanted);
}

uint64_t functions_landing_pad(const struct functions *functions, const struct function *function,
                               uint64_t address)
{
    return function->image ? landing_pad_of(&functions->routines.items[image_index(function->image)], address)
                           : 0;
}

void functions_free(struct functions *functions)
{
    vec_free(&functions->list);
    vec_free(&functions->routines);
    map_free(&functions->index_of);
    arena_free(&functions->arena);
}
