/* Framing records, and iterating over them. */
#include "recording/perf_internal.h"

enum { RELEASE_BYTES = 4 << 20 };

void release_behind(const uint8_t *data, size_t position, size_t *released)
{
    if (position - *released < RELEASE_BYTES)
        return;
    file_release(data + *released, position - *released);
    *released = position;
}

static bool is_simpleperf_type(uint32_t type)
{
    return type >= RECORD_SIMPLEPERF_FIRST && type < RECORD_SIMPLEPERF_LIMIT;
}

static bool is_plausible_type(uint32_t type)
{
    return (type && type < RECORD_PERF_LIMIT) || is_simpleperf_type(type) || type == RECORD_HIPERF_CALL_STACK;
}

static uint64_t payload_size(const struct perf_record *record)
{
    struct cursor body = record->body;
    if (record->type == RECORD_AUXTRACE)
        return cursor_u64(&body);
    return record->type == RECORD_HEADER_TRACING_DATA ? cursor_u32(&body) : 0;
}

enum record_state perf_record_read(struct cursor *records, struct perf_record *record)
{
    if (cursor_left(records) < PERF_RECORD_HEADER_SIZE)
        return RECORD_CUT;
    const uint8_t *bytes = records->data + records->position;
    record->bytes = bytes;
    record->file_offset = cursor_file_offset(records);
    record->type = load_u32(bytes);
    record->misc = load_u16(bytes + 4);
    record->size = load_u16(bytes + 6);
    if (is_simpleperf_type(record->type))
        record->size |= (size_t)record->misc << 16;
    size_t least = record->type == RECORD_AUXTRACE ? PERF_AUXTRACE_RECORD_SIZE : PERF_RECORD_HEADER_SIZE;
    if (record->size < least || !is_plausible_type(record->type))
        return RECORD_DAMAGED;
    if (record->size > cursor_left(records))
        return RECORD_CUT;
    records->position += PERF_RECORD_HEADER_SIZE;
    record->body = cursor_split(records, record->size - PERF_RECORD_HEADER_SIZE);
    uint64_t wanted = payload_size(record);
    record->payload = cursor_split(records, MIN(wanted, cursor_left(records)));
    return record->payload.size < wanted ? RECORD_PAYLOAD_CUT : RECORD_WHOLE;
}

bool perf_record_is_pack(const struct perf_record *record)
{
    return record->type == RECORD_COMPRESSED || record->type == RECORD_COMPRESSED2 ||
           record->type == RECORD_SIMPLEPERF_SPLIT;
}

struct perf_records perf_records_of(const struct perf_file *file)
{
    return (struct perf_records){ .file = file };
}

static bool next_unpacked(struct perf_records *records, const struct perf_part *part,
                          struct perf_record *record)
{
    struct cursor unpacked =
        cursor_over(part->unpacked.data, part->unpacked_ends.items[records->packs - 1], 0);
    unpacked.position = records->unpacked_position;
    release_behind(unpacked.data, unpacked.position, &records->unpacked_released);
    if (perf_record_read(&unpacked, record) != RECORD_WHOLE)
        return false;
    records->unpacked_position = unpacked.position;
    record->file_offset = records->pack_offset;
    return true;
}

static bool next_stored(struct perf_records *records, const struct perf_part *part,
                        struct perf_record *record)
{
    struct cursor stored = part->records;
    stored.position = records->position;
    release_behind(stored.data, stored.position, &records->released);
    if (perf_record_read(&stored, record) > RECORD_PAYLOAD_CUT)
        return false;
    records->position = stored.position;
    if (perf_record_is_pack(record) && records->packs < part->unpacked_ends.count) {
        records->packs++;
        records->pack_offset = record->file_offset;
    }
    return true;
}

bool perf_records_next(struct perf_records *records, struct perf_record *record)
{
    while (records->part < records->file->parts.count) {
        const struct perf_part *part = &records->file->parts.items[records->part];
        if ((records->packs && next_unpacked(records, part, record)) || next_stored(records, part, record))
            return true;
        *records = (struct perf_records){ .file = records->file, .part = records->part + 1 };
    }
    return false;
}

struct perf_auxtrace perf_record_auxtrace(const struct perf_record *record)
{
    struct cursor body = record->body;
    struct perf_auxtrace auxtrace;
    auxtrace.size = cursor_u64(&body);
    auxtrace.offset = cursor_u64(&body);
    auxtrace.reference = cursor_u64(&body);
    auxtrace.index = cursor_u32(&body);
    auxtrace.tid = (int32_t)cursor_u32(&body);
    auxtrace.cpu = (int32_t)cursor_u32(&body);
    return auxtrace;
}

static size_t size_of_fields(uint64_t fields)
{
    return sizeof(uint64_t) * (size_t)__builtin_popcountll(fields);
}

/* All events keep their ID at one distance from the end, or no reader could find it. */
static const struct perf_event *event_of_trailer(const struct perf_file *file, const struct cursor *body)
{
    const struct perf_event *first = file->events.items;
    uint64_t fields = first->attr.sample_type;
    size_t from_end = sizeof(uint64_t);
    if (!(fields & PERF_SAMPLE_IDENTIFIER))
        from_end += size_of_fields(fields & (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    if (file->events.count == 1 || !(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) ||
        from_end > body->size)
        return first;
    const struct perf_event *event =
        perf_file_event_of_id(file, load_u64(body->data + body->size - from_end));
    return event ? event : first;
}

struct perf_origin perf_record_origin(const struct perf_file *file, const struct perf_record *record,
                                      size_t fields_size)
{
    struct perf_origin origin = { .pid = NO_ID, .tid = NO_ID, .cpu = NO_ID };
    if (!file->events.count)
        return origin;
    const struct perf_event *event = event_of_trailer(file, &record->body);
    uint64_t fields =
        event->attr.sample_type & (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
                                   PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    struct cursor trailer = record->body;
    if (!event->attr.sample_id_all || fields_size + size_of_fields(fields) > trailer.size)
        return origin;
    trailer.position = trailer.size - size_of_fields(fields);
    origin.event = (uint32_t)(event - file->events.items);
    if (fields & PERF_SAMPLE_TID) {
        origin.pid = (int32_t)cursor_u32(&trailer);
        origin.tid = (int32_t)cursor_u32(&trailer);
    }
    if (fields & PERF_SAMPLE_TIME)
        origin.time_ns = cursor_u64(&trailer);
    cursor_take(&trailer, size_of_fields(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
    if (fields & PERF_SAMPLE_CPU)
        origin.cpu = (int32_t)cursor_u32(&trailer);
    return origin;
}
