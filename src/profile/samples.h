/* Ordinary samples and their branch stacks, as counts. */
#pragma once

#include "profile/profile.h"
#include "recording/samples.h"

/* The number of samples of each of the recording's events. The caller frees it. NULL when memory is out. */
uint64_t *samples_by_event(const struct recording *recording);
/* "cycles" also names "cycles:u", and "intel_pt" names "intel_pt//u". */
bool event_is_named(const struct perf_event *event, const char *name);

/* Adds the samples of one event, since those of different events cannot be summed, and names the others in a
 * warning. Branch stacks count too, unless the profile already holds exact ranges. */
bool profile_add_samples(struct taken_profile *profile, const struct taken_profile_options *options,
                         struct taken_error *err);

bool selection_admits(const struct taken_selection *selection, const struct perf_origin *origin);

/* A run-time address as an image's index and ELF address. */
struct location {
    uint32_t image;
    uint64_t address;
    const struct mapping *mapping; /* NULL if the image is the one for unknown addresses */
};

/* False when memory is out. */
bool locate_address(struct program *program, const struct perf_origin *origin, uint64_t address,
                    struct location *location);

/* Gathers branch stacks. Zeroed, it is empty. */
struct stack_counter {
    struct counts parts; /* only numbers each pair of image and thread */
    struct map runs; /* by part and length in bytes, then start: how often code ran between two branches */
    uint64_t broken; /* runs that no straight code fits */
};

/* Edges go straight to `counts`. Runs are counted only if the stack holds `every_branch`. */
bool stack_counter_add(struct stack_counter *counter, struct program *program, const struct sample *sample,
                       struct thread_id thread, bool every_branch, struct counts *counts);
/* Turns the runs into ranges, and classifies the edges of `counts` by their code. */
bool stack_counter_finish(struct stack_counter *counter, struct taken_input *input, struct counts *counts);
void stack_counter_free(struct stack_counter *counter);
