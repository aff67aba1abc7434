#include "recording/record_dump.h"

#include "recording/samples.h"

#include <inttypes.h>

/* `fields` spells the body: NAME:FORM, where FORM is a size in bytes and then d, x or - for signed decimal,
 * hexadecimal or hidden; or s for a string. */
struct record_form {
    uint32_t type;
    const char *name, *fields;
};

#define THREAD "pid:4d tid:4d "
#define RANGE "start:8x size:8x offset:8x "
#define TASK "pid:4d parent_pid:4d tid:4d parent_tid:4d time:8-"

static const struct record_form forms[] = {
    { PERF_RECORD_MMAP, "MMAP", THREAD RANGE "path:s" },
    { PERF_RECORD_LOST, "LOST", "id:8d lost:8d" },
    { PERF_RECORD_COMM, "COMM", THREAD "comm:s" },
    { PERF_RECORD_EXIT, "EXIT", TASK },
    { PERF_RECORD_THROTTLE, "THROTTLE", "time:8- id:8d stream_id:8d" },
    { PERF_RECORD_UNTHROTTLE, "UNTHROTTLE", "time:8- id:8d stream_id:8d" },
    { PERF_RECORD_FORK, "FORK", TASK },
    { PERF_RECORD_READ, "READ", THREAD },
    { PERF_RECORD_SAMPLE, "SAMPLE", "" },
    { PERF_RECORD_MMAP2, "MMAP2", THREAD RANGE "device:8- inode:8- generation:8- prot:4x flags:4x path:s" },
    { PERF_RECORD_AUX, "AUX", "offset:8x size:8x flags:8x" },
    { PERF_RECORD_ITRACE_START, "ITRACE_START", THREAD },
    { PERF_RECORD_LOST_SAMPLES, "LOST_SAMPLES", "lost:8d" },
    { PERF_RECORD_SWITCH, "SWITCH", "" },
    { PERF_RECORD_SWITCH_CPU_WIDE, "SWITCH_CPU_WIDE", "other_pid:4d other_tid:4d" },
    { PERF_RECORD_NAMESPACES, "NAMESPACES", THREAD "count:8d" },
    { PERF_RECORD_KSYMBOL, "KSYMBOL", "start:8x size:4x type:2d flags:2x name:s" },
    { PERF_RECORD_BPF_EVENT, "BPF_EVENT", "type:2d flags:2x id:4d" },
    { PERF_RECORD_CGROUP, "CGROUP", "id:8d path:s" },
    { PERF_RECORD_TEXT_POKE, "TEXT_POKE", "address:8x old_size:2d new_size:2d" },
    { PERF_RECORD_AUX_OUTPUT_HW_ID, "AUX_OUTPUT_HW_ID", "hw_id:8x" },
    { RECORD_HEADER_ATTR, "ATTR", "type:4d size:4d config:8x" },
    { RECORD_HEADER_EVENT_TYPE, "EVENT_TYPE", "id:8d name:s" },
    { RECORD_HEADER_TRACING_DATA, "TRACING_DATA", "size:4x" },
    { RECORD_HEADER_BUILD_ID, "BUILD_ID", "pid:4d id:8- id:8- id:8- path:s" },
    { RECORD_FINISHED_ROUND, "FINISHED_ROUND", "" },
    { RECORD_ID_INDEX, "ID_INDEX", "count:8d" },
    { RECORD_AUXTRACE_INFO, "AUXTRACE_INFO", "type:4d" },
    { RECORD_AUXTRACE, "AUXTRACE", "size:8x offset:8x reference:8x index:4d tid:4d cpu:4d" },
    { RECORD_AUXTRACE_ERROR, "AUXTRACE_ERROR", "type:4d code:4d cpu:4d " THREAD },
    { RECORD_THREAD_MAP, "THREAD_MAP", "count:8d" },
    { RECORD_CPU_MAP, "CPU_MAP", "" },
    { RECORD_EVENT_UPDATE, "EVENT_UPDATE", "type:8d id:8d" },
    { RECORD_TIME_CONV, "TIME_CONV", "shift:8d mult:8d zero:8d" },
    { RECORD_HEADER_FEATURE, "FEATURE", "feature:8d" },
    { RECORD_COMPRESSED, "COMPRESSED", "" },
    { RECORD_FINISHED_INIT, "FINISHED_INIT", "" },
    { RECORD_COMPRESSED2, "COMPRESSED2", "size:8x" },
    { RECORD_SIMPLEPERF_KALLSYMS, "SIMPLEPERF_KALLSYMS", "size:4x" },
    { RECORD_SIMPLEPERF_SPLIT, "SIMPLEPERF_SPLIT", "" },
    { RECORD_SIMPLEPERF_SPLIT_END, "SIMPLEPERF_SPLIT_END", "" },
    { RECORD_SIMPLEPERF_EVENT_ID, "SIMPLEPERF_EVENT_ID", "count:8d" },
    { RECORD_SIMPLEPERF_TRACING_DATA, "SIMPLEPERF_TRACING_DATA", "size:4x" },
    { RECORD_HIPERF_CALL_STACK, "HIPERF_CALL_STACK", "" },
    { 0, "UNKNOWN", "" },
};

static const struct record_form *form_of(const struct perf_file *file, uint32_t type)
{
    /* hiperf has a record of its own under this number. */
    if (file->dialect == RECORDING_HIPERF && type == RECORD_FINISHED_INIT)
        type = 0;
    const struct record_form *form = forms;
    while (form->type && form->type != type)
        form++;
    return form;
}

static void write_value(struct writer *writer, const char *form, struct cursor *body)
{
    if (*form == 's') {
        write_terminal(writer, cursor_string(body));
        return;
    }
    size_t size = (size_t)(*form - '0');
    uint64_t value = cursor_uint(body, size);
    if (form[1] == 'x')
        write_format(writer, "0x%" PRIx64, value);
    else
        write_signed(writer, size == sizeof(int32_t) ? (int32_t)value : (int64_t)value);
}

static void write_fields(struct writer *writer, const char *fields, struct cursor *body)
{
    for (const char *colon; (colon = strchr(fields, ':')); fields += strspn(fields, " ")) {
        if (colon[2] == '-') {
            cursor_take(body, (uint64_t)(colon[1] - '0'));
        } else {
            write_format(writer, " %.*s=", (int)(colon - fields), fields);
            write_value(writer, colon + 1, body);
        }
        fields = colon + strcspn(colon, " ");
    }
}

static void write_origin(struct writer *writer, const struct perf_origin *origin)
{
    if (origin->time_ns)
        write_format(writer, " time=%" PRIu64, origin->time_ns);
    if (origin->cpu != NO_ID)
        write_format(writer, " cpu=%" PRId32, origin->cpu);
    if (origin->tid != NO_ID)
        write_format(writer, " thread=%" PRId32 "/%" PRId32, origin->pid, origin->tid);
}

static void write_sample(struct writer *writer, const struct perf_file *file,
                         const struct perf_record *record)
{
    struct sample sample;
    if (!sample_parse(file, record, &sample)) {
        write_string(writer, " damaged\n");
        return;
    }
    write_format(writer, " event=%" PRIu32 " ip=0x%" PRIx64 " period=%" PRIu64, sample.origin.event,
                 sample.ip, sample.period);
    if (sample.address)
        write_format(writer, " address=0x%" PRIx64, sample.address);
    if (sample.aux.size)
        write_format(writer, " aux_size=0x%zx", sample.aux.size);
    write_origin(writer, &sample.origin);
    write_char(writer, '\n');
    for (size_t i = 0; i < sample.chain_length; i++)
        write_format(writer, "    chain 0x%" PRIx64 "\n", sample_chain_entry(&sample, i));
    for (size_t i = 0; i < sample.branch_count; i++) {
        struct sample_branch branch = sample_branch_at(&sample, i);
        write_format(writer, "    branch 0x%" PRIx64 " -> 0x%" PRIx64 " cycles=%u%s\n", branch.from,
                     branch.to, sample_branch_cycles(branch),
                     branch.flags & BRANCH_MISPREDICTED ? " mispredicted" : "");
    }
}

/* One bit of `misc` has a meaning for each of these. */
static const char *misc_text(const struct perf_record *record)
{
    bool set = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        return set ? " out" : " in";
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        return set ? " data" : "";
    return record->type == PERF_RECORD_COMM && set ? " exec" : "";
}

static void write_record(struct writer *writer, const struct perf_file *file,
                         const struct perf_record *record, const struct record_form *form)
{
    write_format(writer, "0x%" PRIx64 " [0x%zx]: PERF_RECORD_%s%s", record->file_offset, record->size,
                 form->name, misc_text(record));
    if (record->type == PERF_RECORD_SAMPLE) {
        write_sample(writer, file, record);
        return;
    }
    struct cursor body = record->body;
    if (!form->type)
        write_format(writer, " type=%" PRIu32, record->type);
    write_fields(writer, form->fields, &body);
    if (record->type == RECORD_AUXTRACE_INFO && cursor_take(&body, sizeof(uint32_t)))
        while (cursor_left(&body) >= sizeof(uint64_t))
            write_format(writer, " 0x%" PRIx64, cursor_u64(&body));
    if (record->type < RECORD_HEADER_ATTR) {
        struct perf_origin origin = perf_record_origin(file, record, body.position);
        write_origin(writer, &origin);
    }
    write_string(writer, body.overrun ? " damaged\n" : "\n");
}

static void write_events(struct writer *writer, const struct perf_file *file)
{
    vec_each(event, &file->events) {
        write_format(writer, "event %td: ", event - file->events.items);
        write_terminal(writer, event->name);
        write_format(writer, " type=%u config=0x%llx sample_type=0x%llx %s=%llu\n", event->attr.type,
                     event->attr.config, event->attr.sample_type, event->attr.freq ? "frequency" : "period",
                     event->attr.sample_period);
    }
}

void recording_dump_records(const struct recording *recording, struct writer *writer)
{
    const struct perf_file *file = recording->perf;
    if (!file)
        return;
    write_events(writer, file);
    write_char(writer, '\n');
    uint64_t counts[LENGTH_OF(forms)] = { 0 }, total = 0;
    struct perf_records records = perf_records_of(file);
    for (struct perf_record record; !writer->error && perf_records_next(&records, &record); total++) {
        const struct record_form *form = form_of(file, record.type);
        counts[form - forms]++;
        write_record(writer, file, &record, form);
    }
    write_format(writer, "\n%24s records: %" PRIu64 "\n", "TOTAL", total);
    for (size_t i = 0; i < LENGTH_OF(forms); i++)
        if (counts[i])
            write_format(writer, "%24s records: %" PRIu64 "\n", forms[i].name, counts[i]);
}
