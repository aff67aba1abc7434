/* Libraries that are mapped straight out of an APK or HAP file: zip entries stored without compression. */
#pragma once

#include "base/cursor.h"
#include "base/file.h"

/* Between the path of an archive and the name of an entry, as simpleperf writes it. */
#define ARCHIVE_SEPARATOR "!/"

struct archive_entry {
    uint64_t file_offset, size; /* of its contents, which lie within the file */
    const char *name;           /* without a NUL */
    uint16_t name_length;
};

bool is_archive_name(const char *path);

/* The central directory; empty if the file is no zip archive. */
struct cursor archive_directory(const struct mapped_file *file);
/* Steps to the next stored entry. */
bool archive_next(const struct mapped_file *file, struct cursor *directory, struct archive_entry *entry);
bool archive_entry_named(const struct mapped_file *file, const char *name, struct archive_entry *entry);
