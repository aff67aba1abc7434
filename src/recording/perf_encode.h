/* Building records and sections in memory, for the two halves of the writer. */
#pragma once

#include "recording/perf_writer.h"

static inline void put_bytes(struct perf_writer *writer, byte_list *list, const void *bytes, size_t size)
{
    if (size && vec_reserve(list, size)) {
        memcpy(list->items + list->count, bytes, size);
        list->count += size;
    } else if (size) {
        writer->out_of_memory = true;
    }
}

/* An unsigned integer of up to eight bytes. */
static inline void put_uint(struct perf_writer *writer, byte_list *list, uint64_t value, size_t size)
{
    uint8_t bytes[sizeof value];
    store_u64(bytes, value);
    put_bytes(writer, list, bytes, size);
}

static inline void put_padding(struct perf_writer *writer, byte_list *list)
{
    put_uint(writer, list, 0, -list->count % 8);
}

/* These four add to the body of the record in hand. */
static inline void put_u32(struct perf_writer *writer, uint32_t value)
{
    put_uint(writer, &writer->record, value, sizeof value);
}

static inline void put_u64(struct perf_writer *writer, uint64_t value)
{
    put_uint(writer, &writer->record, value, sizeof value);
}

static inline void put_body(struct perf_writer *writer, const void *bytes, size_t size)
{
    put_bytes(writer, &writer->record, bytes, size);
}

static inline void put_name(struct perf_writer *writer, const char *name)
{
    put_body(writer, name, strlen(name) + 1);
    put_padding(writer, &writer->record);
}

/* Writes the record in hand, and empties it. */
void perf_writer_emit(struct perf_writer *writer, uint32_t type, uint16_t misc);
