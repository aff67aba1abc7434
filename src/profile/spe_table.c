#include "profile/spe_table.h"

#include <stdlib.h>

/* A sparse index is cheap, and spares the mispredicted branch of a second probe. */
enum { FIRST_CAPACITY = 1 << 10, SLOTS_PER_ENTRY = 4 };

bool spe_table_grow(struct spe_table *table, size_t more, size_t key_words)
{
    size_t capacity = MAX(2 * table->capacity, FIRST_CAPACITY);
    while (capacity - table->count < more)
        capacity *= 2;
    struct spe_entry *entries =
        capacity <= UINT32_MAX ? realloc(table->entries, capacity * sizeof *entries) : NULL;
    if (!entries)
        return false;
    table->entries = entries;
    uint32_t *slots = calloc(capacity * SLOTS_PER_ENTRY, sizeof *slots);
    if (!slots)
        return false;
    free(table->slots);
    *table = (struct spe_table){ entries, slots, table->count, capacity, capacity * SLOTS_PER_ENTRY - 1 };
    for (size_t i = 0; i < table->count; i++) {
        size_t slot = spe_key_hash(entries[i].words, key_words) & table->slot_mask;
        while (slots[slot])
            slot = (slot + 1) & table->slot_mask;
        slots[slot] = (uint32_t)i + 1;
    }
    return true;
}

void spe_table_free(struct spe_table *table)
{
    free(table->entries);
    free(table->slots);
    *table = (struct spe_table){ 0 };
}
