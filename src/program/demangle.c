#include "program/image.h"

#include <libiberty/demangle.h>
#include <string.h>

const char *demangle(const char *name, bool with_parameters, struct arena *arena)
{
    bool is_d = strncmp(name, "_D", 2) == 0;
    if (!is_d && strncmp(name, "_Z", 2) != 0 && strncmp(name, "_R", 2) != 0)
        return name;
    /* A version or "@plt" is no part of the mangled name. */
    size_t length = strcspn(name, "@");
    char *mangled = strndup(name, length);
    int options = (is_d ? DMGL_DLANG : DMGL_AUTO) | (with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0);
    char *plain = mangled ? cplus_demangle(mangled, options) : NULL;
    const char *result = plain ? arena_printf(arena, "%s%s", plain, name + length) : NULL;
    free(plain);
    free(mangled);
    return result ? result : name;
}
