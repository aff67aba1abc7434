/* The inside of a program, for the files that build one. */
#pragma once

#include "program/image_internal.h"
#include "program/spaces.h"
#include "program/threads.h"

struct program {
    struct image_context context;
    VEC(struct image *) images;
    struct map image_index; /* from two hashes of what identifies an image, to its position plus 1 */
    struct spaces code, data;
    struct threads threads;
    struct arena arena;
};

/* What tells one image from another: its build ID if it has one, else its path; and its kind and base. */
struct image_key {
    const struct image_kind *kind;
    const char *path;
    struct build_id id;
    uint64_t base;
};

/* The image of this key, added if it is new. NULL when memory is out. */
struct image *program_intern(struct program *program, struct image_key key);
/* The kind of image that a recorded path names. */
const struct image_kind *image_kind_of(const char *path);
/* Replays the sideband, and then maps the images that the user gave. */
bool program_load(struct program *program, struct taken_error *err);
