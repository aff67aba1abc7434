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
/* Where distributions install the debug file of a build. */
struct path path_of_debug_file(const struct image_context *context, struct build_id id);
const char *path_base_name(const char *path);

/* Of size 0 unless an ELF file is there. */
struct build_id identity_of_path(const char *path);

/* Takes the file as image->elf, and makes the image ready, if it has the code of the recorded build. */
bool locate_try(struct image *image, const char *path);
/* The same for a mere guess: only a recorded build ID can accept it, and a miss is not held against the
 * image. */
bool locate_if_same_build(struct image *image, const char *path);
/* Tries the files that the user gave and the build-ID cache. */
bool locate_by_identity(struct image *image);
/* Tries every place, and refuses the image if none has it. */
void locate_binary(struct image *image);
/* Opens image->debug if there is such a file. Always true. */
bool locate_debug_file(struct image *image);
/* Opens image->mini_debug if the binary holds compressed symbols in .gnu_debugdata. */
bool locate_mini_debug_info(struct image *image);
/* Opens the file of a kernel module as image->debug, for its symbols. */
bool locate_module_file(struct image *image);
/* Opens the file that the .gnu_debugaltlink of `debug_path` names. */
bool locate_shared_debug_file(struct image *image, const char *debug_path, const char *name,
                              struct build_id id, struct elf_file *file);
/* Maps a recorded file that has no build ID, such as a jitdump, and says in *path where it was. */
bool locate_side_file(const struct image_context *context, const char *recorded, struct mapped_file *file,
                      struct path *path);

/* Whether the recording has this machine's name and kernel release. Pipes and compressed recordings have no
 * build IDs to tell by. */
bool was_recorded_here(const struct recording *recording);
