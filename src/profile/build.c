/* From any input to a profile. */
#include "profile/profile.h"

#include "base/error.h"
#include "base/options.h"
#include "flow/count.h"
#include "flow/replay.h"
#include "flow/sample_stream.h"
#include "flow/selection.h"
#include "profile/branch_list.h"
#include "profile/samples.h"
#include "profile/spe_sites.h"
#include "profile/store/store.h"

static bool add_instruction_trace(struct taken_profile *profile, const struct taken_profile_options *options,
                                  struct taken_error *err)
{
    const struct recording *recording = &profile->input->recording;
    profile->sources |= PROFILE_TRACE;
    if (!flow_count(profile->input, options, NULL, &profile->counts, err))
        return false;
    /* The decoder cannot see a cut that falls between two packets. */
    struct gap_total *cuts = &profile->counts.health.gaps[GAP_TRUNCATED];
    if (recording->data_is_cut && !cuts->count)
        *cuts = (struct gap_total){ .count = 1, .first_file_offset = recording->file.size };
    struct program *program = profile->input->program;
    for (uint32_t i = 0; profile->counts.health.gaps[GAP_MISMATCH].count && i < program_image_count(program);
         i++)
        image_warn_if_changed(program_image(program, i));
    /* Only its packets tell whether a bare trace has cycles. */
    if (recording->kind == RECORDING_RAW && !profile_totals(profile).cycles)
        profile->counts.has_cycles = false;
    return true;
}

static bool add_trace(struct taken_profile *profile, const struct taken_profile_options *options,
                      struct taken_error *err)
{
    const struct recording *recording = &profile->input->recording;
    if (!recording->streams.count)
        return !recording_has_branch_list(recording) || profile_add_branch_list(profile, err);
    if (recording->format == TRACE_PT || recording->format == TRACE_CORESIGHT)
        return add_instruction_trace(profile, options, err);
    return recording->format != TRACE_SPE || profile_add_spe(profile, options, err);
}

static bool has_time(const struct recording *recording)
{
    if (recording->streams.count)
        return replay_is_timed(recording) || spe_is_timed(recording);
    return recording->perf && recording->perf->events.items->attr.sample_type & PERF_SAMPLE_TIME;
}

static bool fill(struct taken_profile *profile, struct taken_profile_options *options,
                 struct taken_error *err)
{
    const struct recording *recording = &profile->input->recording;
    if (recording->kind == RECORDING_STORED_PROFILE)
        return profile_load_stored(profile, options, err);
    if ((options->selection.from_ns || options->selection.until_ns) && !has_time(recording))
        return fail_at(err, TAKEN_BAD_OPTION, recording->path, TAKEN_NO_OFFSET,
                       "a time range needs timestamps, and this recording has none");
    profile->emulated = recording->emulated;
    if (options->event && recording->trace_event && event_is_named(recording->trace_event, options->event))
        return add_trace(profile, options, err);
    return (options->event || add_trace(profile, options, err)) && profile_add_samples(profile, options, err);
}

static bool keep_ids(struct arena *arena, const int32_t **ids, size_t count)
{
    return !count || (*ids = arena_copy(arena, *ids, count * sizeof **ids));
}

static bool keep_selection(struct taken_profile *profile, struct taken_selection selection)
{
    struct arena *arena = &profile->input->arena;
    bool kept = keep_ids(arena, &selection.pids, selection.pid_count) &&
                keep_ids(arena, &selection.tids, selection.tid_count) &&
                keep_ids(arena, &selection.cpus, selection.cpu_count);
    profile->selection = selection;
    profile->is_selection = selection.cpu_count || selection_varies_in_stream(&selection);
    return kept;
}

struct taken_profile *taken_profile_build(struct taken_input *input,
                                          const struct taken_profile_options *options,
                                          struct taken_error *err)
{
    struct taken_profile_options copy;
    if (!options_copy(&copy, sizeof copy, options, err))
        return NULL;
    struct taken_profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        (void)fail_no_memory(err);
        return NULL;
    }
    profile->input = input;
    if ((keep_selection(profile, copy.selection) || fail_no_memory(err)) && fill(profile, &copy, err))
        return profile;
    taken_profile_free(profile);
    return NULL;
}

void taken_profile_free(struct taken_profile *profile)
{
    if (profile)
        counts_free(&profile->counts);
    free(profile);
}
