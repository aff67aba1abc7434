/* Where the files of an image are looked for. docs/binaries.md lists the places. */
#pragma once

#include "program/image_internal.h"

#include <limits.h>

struct path {
    char text[PATH_MAX]; /* "", which names no file, if it would not fit */
};

struct path path_printf(const char *format, ...) PRINTF_LIKE(1);
/* A path of the recorded machine, under --symfs if that was given. */
struct path path_in_symfs(const struct image_context *context, const char *path);
/* A file in the build-ID cache's entry for `id`. */
struct path path_in_cache(const struct image_context *context, struct build_id id, const char *name);
const char *path_base_name(const char *path);

/* Takes the file as image->elf, and makes the image ready, if it has the code of the recorded build. */
bool locate_try(struct image *image, const char *path);
/* Tries the files that the user gave and the build-ID cache. */
bool locate_by_identity(struct image *image);
/* Tries every place, and refuses the image if none has it. */
void locate_binary(struct image *image);
/* Opens image->debug if there is such a file. Always true. */
bool locate_debug_file(struct image *image);
/* Opens image->mini_debug if the binary holds compressed symbols in .gnu_debugdata. */
bool locate_mini_debug_info(struct image *image);
