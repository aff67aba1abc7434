/* The inside of a program, for the files that build one. */
#pragma once

#include "program/image_set.h"
#include "program/patches.h"
#include "program/threads.h"

struct program {
    struct image_context context;
    struct image_set images;
    struct image_set data_images; /* only lend their names to data mappings */
    struct spaces code, data;
    struct patches patches;
    struct threads threads;
};

/* The kind of image that a recorded path names. */
const struct image_kind *image_kind_of(const char *path);
/* Maps an image that the user gave into every process. */
bool program_load_image(struct program *program, const struct taken_image *given, struct taken_error *err);
/* False when memory is out. */
bool program_load_sideband(struct program *program);
