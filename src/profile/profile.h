/* The inside of a taken_profile. Views and exports read this, and never a trace format. */
#pragma once

#include "flow/counts.h"
#include "input/input.h"

#include <taken/profile.h>

/* What the numbers mean. */
enum profile_source {
    PROFILE_TRACE = 1 << 0,         /* ranges and edges are exact */
    PROFILE_BRANCH_LIST = 1 << 1,   /* exact, but without indirect targets and the run before an exception */
    PROFILE_BRANCH_STACKS = 1 << 2, /* ranges and edges are sampled */
    PROFILE_SAMPLES = 1 << 3,
    PROFILE_SPE = 1 << 4,
};

struct taken_profile {
    struct taken_input *input; /* its program holds the images */
    struct counts counts;      /* normalised */
    uint32_t sources;          /* enum profile_source */
    bool emulated;
};

/* One instruction's share of a profile. */
struct instruction_count {
    uint64_t address;
    uint64_t executions, cycles; /* from ranges */
    uint64_t samples, weight;
    uint8_t length; /* 0 if it was only sampled */
    uint8_t isa;
};

typedef VEC(struct instruction_count) instruction_list;

/* Appends the instructions of a part that ran or were sampled, by address, each once. */
bool profile_instructions(const struct count_part *part, instruction_list *instructions);
