#include "base/map.h"

#include "base/cursor.h"

#include "base/region.h"

#include <stdlib.h>

static struct map_entry *probe(const struct map *map, uint64_t key, uint64_t subkey)
{
    for (uint64_t slot = hash_pair(key, subkey);; slot++) {
        struct map_entry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->used || (entry->key == key && entry->subkey == subkey))
            return entry;
    }
}

static bool grow(struct map *map)
{
    struct map larger = { .count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16 };
    larger.entries = table_alloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *probe(&larger, map->entries[i].key, map->entries[i].subkey) = map->entries[i];
    free(map->entries);
    *map = larger;
    return true;
}

uint64_t *map_find(const struct map *map, uint64_t key, uint64_t subkey)
{
    struct map_entry *entry = map->count ? probe(map, key, subkey) : NULL;
    return entry && entry->used ? &entry->value : NULL;
}

uint64_t *map_at(struct map *map, uint64_t key, uint64_t subkey)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return NULL;
    struct map_entry *entry = probe(map, key, subkey);
    if (!entry->used) {
        *entry = (struct map_entry){ .key = key, .subkey = subkey, .used = true };
        map->count++;
    }
    return &entry->value;
}

void map_clear(struct map *map)
{
    if (map->count)
        memset(map->entries, 0, map->capacity * sizeof *map->entries);
    map->count = 0;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){ 0 };
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size, 0);
    uint64_t hash = size;
    while (cursor_left(&cursor) >= 8)
        hash = hash_pair(hash, cursor_u64(&cursor));
    return hash_pair(hash, size ? cursor_uint(&cursor, cursor_left(&cursor)) : 0);
}
