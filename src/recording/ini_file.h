/* An INI file as a list of entries. Section names and keys match in any letter case. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <taken/common.h>

enum { LARGEST_INI_FILE = 1 << 20 };

struct ini_entry {
    const char *section, *key, *value;
    unsigned line;
};

struct ini_file {
    const char *path;
    VEC(struct ini_entry) entries;
};

/* The path and the entries' text live in `arena`. Free the file whether or not this succeeds. */
bool ini_file_read(struct ini_file *file, const char *path, struct arena *arena, struct taken_error *err);
void ini_file_free(struct ini_file *file);

bool ini_entry_is_in(const struct ini_entry *entry, const char *section);
/* NULL if there is none. A key may be followed by remarks in brackets, as in TRCIDR0(0x078). */
const struct ini_entry *ini_file_find(const struct ini_file *file, const char *section, const char *key);
/* The same, but it is an error if it is absent or empty. */
const struct ini_entry *ini_file_require(const struct ini_file *file, const char *section, const char *key,
                                         struct taken_error *err);
bool ini_entry_has_value(const struct ini_file *file, const struct ini_entry *entry, struct taken_error *err);
/* Decimal, or hexadecimal after 0x. */
bool ini_file_number(const struct ini_file *file, const struct ini_entry *entry, uint64_t *number,
                     struct taken_error *err);
