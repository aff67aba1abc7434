/* A hash table from a pair of integers to an integer, usually an index or a count. Zeroed, it is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key, subkey, value;
    bool used;
};

struct map {
    struct map_entry *entries; /* `capacity` of them; those in use are in no order */
    size_t count, capacity;
};

/* The value, or NULL. The pointer holds until the next insertion. */
uint64_t *map_find(const struct map *map, uint64_t key, uint64_t subkey);
/* The value, inserted as zero if the key is new. NULL when memory is out. */
uint64_t *map_at(struct map *map, uint64_t key, uint64_t subkey);
void map_clear(struct map *map);
void map_free(struct map *map);

/* For keys that are text or bytes. Equal hashes do not prove equal bytes. */
uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)(a ^ 0x2d358dccaa6c78a5) * (b ^ 0x8bb84b93962eacc9);
    return ((uint64_t)product ^ (uint64_t)(product >> 64)) + a + b;
}
