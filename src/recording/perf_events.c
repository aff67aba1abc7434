/* The events of a perf.data: their attributes, IDs and names. */
#include "recording/perf_internal.h"

#include <inttypes.h>

enum { CONFIG3_OFFSET = 128, EVENT_UPDATE_NAME = 2 };

static const char *const hardware_names[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
};
static const char *const software_names[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy",
};

static bool add_id(struct perf_file *file, size_t event, uint64_t id)
{
    uint64_t *slot = map_at(&file->event_of_id, id, 0);
    if (slot)
        *slot = event;
    return slot && vec_push(&file->events.items[event].ids, id);
}

bool perf_events_add(struct perf_file *file, struct cursor attr, struct cursor ids)
{
    struct perf_event event = { 0 };
    memcpy(&event.attr, attr.data, MIN(attr.size, sizeof event.attr));
    cursor_take(&attr, CONFIG3_OFFSET);
    event.config3 = cursor_u64(&attr);
    bool ok = vec_push(&file->events, event);
    while (ok && cursor_left(&ids) >= sizeof(uint64_t))
        ok = add_id(file, file->events.count - 1, cursor_u64(&ids));
    return ok;
}

const struct perf_event *perf_file_event_of_id(const struct perf_file *file, uint64_t id)
{
    const uint64_t *index = map_find(&file->event_of_id, id, 0);
    return index ? &file->events.items[*index] : NULL;
}

const struct perf_event *perf_file_event_of_type(const struct perf_file *file, uint32_t type)
{
    vec_each(event, &file->events)
        if (event->attr.type == type)
            return event;
    return NULL;
}

static bool read_attr_record(struct perf_file *file, struct cursor body)
{
    struct cursor peek = body;
    cursor_u32(&peek);
    uint32_t size = cursor_u32(&peek);
    struct cursor attr = cursor_split(&body, MAX(size, PERF_ATTR_SIZE_VER0));
    return attr.overrun || perf_events_add(file, attr, body);
}

static bool read_simpleperf_ids(struct perf_file *file, struct cursor body)
{
    for (uint64_t left = cursor_u64(&body); left && !body.overrun; left--) {
        uint64_t event = cursor_u64(&body);
        uint64_t id = cursor_u64(&body);
        if (!body.overrun && event < file->events.count && !add_id(file, event, id))
            return false;
    }
    return true;
}

static void read_update(struct perf_file *file, struct cursor body)
{
    uint64_t kind = cursor_u64(&body);
    const uint64_t *index = map_find(&file->event_of_id, cursor_u64(&body), 0);
    if (kind == EVENT_UPDATE_NAME && index)
        file->events.items[*index].name = cursor_string(&body);
}

bool perf_events_read_record(struct perf_file *file, const struct perf_record *record)
{
    if (record->type == RECORD_HEADER_ATTR)
        return read_attr_record(file, record->body);
    if (record->type == RECORD_SIMPLEPERF_EVENT_ID)
        return read_simpleperf_ids(file, record->body);
    if (record->type == RECORD_EVENT_UPDATE)
        read_update(file, record->body);
    return true;
}

static void name_from_descriptions(struct perf_file *file)
{
    struct cursor list = file->features[FEATURE_EVENT_DESCRIPTION];
    uint32_t count = cursor_u32(&list);
    uint32_t attr_size = cursor_u32(&list);
    for (uint32_t position = 0; position < count && !list.overrun; position++) {
        cursor_take(&list, attr_size);
        uint64_t id_count = cursor_u32(&list);
        const char *name = perf_read_string(&list);
        struct cursor ids = cursor_split(&list, id_count * sizeof(uint64_t));
        const uint64_t *by_id = id_count ? map_find(&file->event_of_id, cursor_u64(&ids), 0) : NULL;
        uint64_t index = by_id ? *by_id : position;
        if (index < file->events.count)
            file->events.items[index].name = name;
    }
}

/* simpleperf has a line of "name,type,config" for each event, in their order. */
static bool name_from_meta_info(struct perf_file *file)
{
    const char *line = perf_file_meta_info(file, "event_type_info");
    for (size_t index = 0; *line && index < file->events.count; index++) {
        if (!(file->events.items[index].name = arena_copy(&file->arena, line, strcspn(line, ",\n"))))
            return false;
        line += strcspn(line, "\n");
        line += *line == '\n';
    }
    return true;
}

static const char *name_from_attr(struct perf_file *file, const struct perf_event_attr *attr)
{
    if (attr->type == PERF_TYPE_HARDWARE && attr->config < LENGTH_OF(hardware_names))
        return hardware_names[attr->config];
    if (attr->type == PERF_TYPE_SOFTWARE && attr->config < LENGTH_OF(software_names))
        return software_names[attr->config];
    return arena_printf(&file->arena, "type=%" PRIu32 "/config=0x%" PRIx64 "/", attr->type,
                        (uint64_t)attr->config);
}

bool perf_events_name(struct perf_file *file)
{
    name_from_descriptions(file);
    if (!name_from_meta_info(file))
        return false;
    vec_each(event, &file->events)
        if ((!event->name || !*event->name) && !(event->name = name_from_attr(file, &event->attr)))
            return false;
    return true;
}
