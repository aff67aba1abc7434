/* The lines of a text file that a person may have saved: any line ending, with or without a byte order mark.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lines {
    const char *next, *end;
    const char *text; /* the current line, without its ending and not terminated */
    size_t length;
    size_t number; /* of the current line, from 1 */
};

struct lines lines_of(const char *text, size_t size);
bool lines_next(struct lines *lines);
