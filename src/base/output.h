/* A file written whole or not at all: it grows without a name, so that even a kill leaves nothing behind, and
 * takes its path only when committed. Where the file system cannot do that, it has a temporary name. "-",
 * devices and pipes are written directly. */
#pragma once

#include <taken/common.h>

struct output {
    FILE *stream;
    char *path;
    char *temporary_path; /* NULL when writing directly */
    bool nameless;        /* nothing is at `temporary_path` yet */
};

bool output_open(struct output *output, const char *path, struct taken_error *err);
/* Ends the output. If `complete`, checks every write so far and puts the file in place. Otherwise removes it
 * and leaves *err alone. Returns whether the file is in place. */
bool output_finish(struct output *output, bool complete, struct taken_error *err);

/* Flushes a caller's stream and checks every write so far. A closed pipe gives TAKEN_STOPPED. */
bool stream_check(FILE *stream, const char *name, struct taken_error *err);
