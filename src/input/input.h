/* The inside of a taken_input: a recording, and the program that it ran. */
#pragma once

#include "program/program.h"

struct taken_input {
    struct taken_input_options options; /* a deep copy, in `arena` */
    struct warnings warnings;
    struct recording recording;
    struct program *program;
    struct arena arena;
};
