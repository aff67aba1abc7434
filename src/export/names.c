#include "export/names.h"

#include <string.h>

bool names_add(struct names *names, const char *text, uint32_t *number)
{
    uint64_t hash = hash_bytes(text, strlen(text));
    for (uint64_t attempt = 0;; attempt++) {
        uint64_t *position = map_at(&names->position_of_text, hash, attempt);
        if (!position)
            return false;
        if (!*position) {
            const char *copy = arena_strdup(&names->arena, text);
            if (!copy || !vec_push(&names->list, copy))
                return false;
            *position = names->list.count;
        }
        *number = (uint32_t)(*position - 1);
        if (strcmp(names->list.items[*number], text) == 0)
            return true;
    }
}

void names_free(struct names *names)
{
    vec_free(&names->list);
    map_free(&names->position_of_text);
    arena_free(&names->arena);
}
