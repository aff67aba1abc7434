#include "coresight/support/etm_writer.h"

#include "base/macros.h"
#include "support/test.h"

#include <string.h>

static void append(byte_list *bytes, uint64_t value, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        if (!vec_push(bytes, (uint8_t)(value >> 8 * i)))
            abort();
}

/* The header for the `count` oldest atoms, or 0 if no format holds them. */
static uint8_t atom_header(uint32_t atoms, unsigned count)
{
    static const struct {
        uint8_t count, bits, header;
    } patterns[] = { { 4, 0xe, 0xdc }, { 4, 0, 0xdd },    { 4, 0xa, 0xde },  { 4, 5, 0xdf },
                     { 5, 0, 0xd5 },   { 5, 0x0a, 0xd6 }, { 5, 0x15, 0xd7 }, { 5, 0x1e, 0xf5 } };
    uint32_t bits = atoms & ((1U << count) - 1), run = (1U << (count - 1)) - 1;
    if (count <= 3)
        return (uint8_t)((count == 1 ? 0xf6 : count == 2 ? 0xd8 : 0xf8) | bits);
    if ((bits & run) == run)
        return (uint8_t)((bits == run ? 0xe0 : 0xc0) | (count - 4));
    for (size_t i = 0; i < LENGTH_OF(patterns); i++)
        if (patterns[i].count == count && patterns[i].bits == bits)
            return patterns[i].header;
    return 0;
}

void flush_atoms(struct etm_writer *writer)
{
    while (writer->atom_count) {
        unsigned count = random_below(&writer->seed, 4) ? writer->atom_count
                                                        : 1 + random_below(&writer->seed, writer->atom_count);
        while (!atom_header(writer->atoms, count))
            count--;
        append(&writer->bytes, atom_header(writer->atoms, count), 1);
        writer->atoms >>= count;
        writer->atom_count -= count;
    }
}

void put_atom(struct etm_writer *writer, bool taken)
{
    writer->atoms |= (uint32_t)taken << writer->atom_count;
    if (++writer->atom_count == 24)
        flush_atoms(writer);
}

void put_byte(struct etm_writer *writer, uint64_t byte)
{
    flush_atoms(writer);
    append(&writer->bytes, byte, 1);
}

void put_number(struct etm_writer *writer, uint8_t header, uint64_t number)
{
    put_byte(writer, header);
    for (; number > 127; number >>= 7)
        put_byte(writer, number | 128);
    put_byte(writer, number);
}

void put_sync(struct etm_writer *writer, uint32_t depth)
{
    for (int i = 0; i < 11; i++)
        put_byte(writer, 0);
    put_byte(writer, 0x80);
    put_byte(writer, 0x01);
    if (depth)
        put_number(writer, 0x04, depth);
    else
        put_byte(writer, 0);
    memset(writer->history, 0, sizeof writer->history);
}

static void remember(struct etm_writer *writer, uint64_t address)
{
    memmove(writer->history + 1, writer->history, 2 * sizeof *writer->history);
    writer->history[0] = address;
}

static void put_long(struct etm_writer *writer, uint8_t header, uint64_t address, unsigned size)
{
    put_byte(writer, header);
    append(&writer->bytes, (address >> 2 & 127) | (address >> 9 & 127) << 8 | address >> 16 << 16, size);
}

struct address_headers {
    uint8_t match, brief, long32, long64;
};

static void put_compressed(struct etm_writer *writer, uint64_t address, struct address_headers headers)
{
    uint64_t changed = address ^ writer->history[0];
    if (!random_below(&writer->seed, 8))
        changed |= (uint64_t)1 << random_below(&writer->seed, 40);
    unsigned age = 0;
    while (age < 3 && writer->history[age] != address)
        age++;
    if (age < 3 && random_below(&writer->seed, 8)) {
        put_byte(writer, headers.match + age);
    } else if (changed < 1 << 17) {
        bool has_second = changed >= 1 << 9;
        put_byte(writer, headers.brief);
        append(&writer->bytes, (address >> 2 & 127) | (uint64_t)has_second << 7 | address >> 9 << 8,
               1U + has_second);
    } else {
        put_long(writer, changed >> 32 ? headers.long64 : headers.long32, address, changed >> 32 ? 8 : 4);
    }
    remember(writer, address);
}

void put_address(struct etm_writer *writer, uint64_t address)
{
    put_compressed(writer, address, (struct address_headers){ 0x90, 0x95, 0x9a, 0x9d });
}

void put_source_address(struct etm_writer *writer, uint64_t address)
{
    put_compressed(writer, address, (struct address_headers){ 0xb0, 0xb4, 0xb6, 0xb8 });
}

void put_context_address(struct etm_writer *writer, uint64_t address, uint32_t tid)
{
    put_long(writer, 0x85, address, 8);
    append(&writer->bytes, 0xb0 | (uint64_t)tid << 8, 5);
    remember(writer, address);
}

struct tagged_byte {
    uint8_t id, byte;
};

typedef VEC(struct tagged_byte) tagged_list;

static tagged_list interleave(const byte_list *sources, size_t count, uint8_t first_id, uint64_t *seed)
{
    size_t used[16] = { 0 }, total = 0;
    for (size_t i = 0; i < count; i++)
        total += sources[i].count;
    tagged_list all = { 0 };
    while (all.count < total) {
        size_t i = random_below(seed, (uint32_t)count),
               burst = 1 + random_below(seed, 1U << random_below(seed, 10));
        for (; burst && used[i] < sources[i].count; burst--)
            if (!vec_push(&all, (struct tagged_byte){ (uint8_t)(first_id + i), sources[i].items[used[i]++] }))
                abort();
    }
    return all;
}

static struct tagged_byte tagged_at(const tagged_list *all, size_t index)
{
    return index < all->count ? all->items[index] : (struct tagged_byte){ 0 };
}

byte_list frames_of(const byte_list *sources, size_t count, uint8_t first_id, bool for_opencsd,
                    uint64_t *seed)
{
    tagged_list all = interleave(sources, count, first_id, seed);
    byte_list frames = { 0 };
    uint8_t id = 0;
    for (size_t next = 0; next < all.count;) {
        unsigned flags = 0;
        for (unsigned pair = 0; pair < 8; pair++) {
            struct tagged_byte first = tagged_at(&all, next), second = tagged_at(&all, next + 1);
            bool follows_delayed_id = pair == 7 && frames.items[frames.count - 2] & flags >> 6 & 1;
            bool repeats_id = !random_below(seed, 20) && !(for_opencsd && follows_delayed_id);
            bool names_first = first.id != id || repeats_id;
            bool names_second = !names_first && pair < 7 && second.id != id;
            id = names_second ? second.id : first.id;
            bool is_id = names_first || names_second;
            flags |= (is_id ? names_second : first.byte & 1U) << pair;
            append(&frames, is_id ? id * 2U + 1 : first.byte & 0xfeU, 1);
            next += !is_id;
            append(&frames, pair < 7 ? tagged_at(&all, next++).byte : flags, 1);
        }
    }
    vec_free(&all);
    return frames;
}
