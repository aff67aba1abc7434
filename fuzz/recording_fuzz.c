/* A perf.data, from the bounds of its extents to its address spaces, dump, report and diagnosis. */
#include "fuzz.h"

#include "input/input.h"
#include "recording/samples.h"

#include <taken/taken.h>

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

static void report(struct taken_input *input)
{
    struct taken_error err;
    struct taken_profile_options wanted = { sizeof wanted, .by_thread = true };
    struct taken_report_options table = { sizeof table, .keys = TAKEN_BY_THREAD | TAKEN_BY_FUNCTION };
    struct taken_profile *profile = taken_profile_build(input, &wanted, &err);
    if (!profile)
        return;
    fuzz_require(taken_report(profile, &table, fuzz_sink(), &err) || err.cause == TAKEN_EMPTY);
    fuzz_require(taken_info(profile, NULL, fuzz_sink(), &err));
    taken_profile_free(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct taken_error err;
    struct taken_input_options options = { sizeof options, .symfs = "/dev/null", .threads = 1 };
    struct taken_input *input = taken_input_open(fuzz_file(0, data, size), &options, &err);
    if (input && input->recording.perf) {
        check(&input->recording);
        taken_dump(input, NULL, fuzz_sink(), &err);
        report(input);
    }
    taken_input_close(input);
    return 0;
}
