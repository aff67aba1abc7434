/* A recording's container: opening it, its samples, its record dump, and the bounds of its extents. */
#include "fuzz.h"

#include "recording/record_dump.h"
#include "recording/samples.h"

static bool lies_in(const struct mapped_file *file, const struct trace_extent *extent)
{
    return extent->data >= file->data && extent->data + extent->size <= file->data + file->size;
}

static bool is_mapped(const struct recording *recording, const struct trace_extent *extent)
{
    bool found = lies_in(&recording->file, extent) ||
                 (recording->unpacked_trace.size && lies_in(&recording->unpacked_trace, extent));
    vec_each(part, &recording->perf->parts)
        found |= lies_in(&part->unpacked, extent);
    return found;
}

static void check(const struct recording *recording)
{
    vec_each(stream, &recording->streams)
        vec_each(extent, &stream->extents)
            fuzz_require(extent->size && is_mapped(recording, extent));
    for (size_t i = 1; i < recording->sideband.count; i++)
        fuzz_require(recording->sideband.items[i - 1].time_ns <= recording->sideband.items[i].time_ns);
    uint64_t count = 0;
    struct samples samples = samples_of(recording);
    for (struct sample sample; samples_next(&samples, &sample);)
        count++;
    fuzz_require(count == recording->sample_count);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct writer writer;
    struct recording recording;
    struct warnings warnings;
    struct taken_error err;
    warnings_init(&warnings);
    if (recording_open(&recording, fuzz_file(0, data, size), NULL, &warnings, &err)) {
        check(&recording);
        writer_start(&writer, fuzz_sink());
        recording_dump_records(&recording, &writer);
        recording_close(&recording);
    }
    warnings_free(&warnings);
    return 0;
}
