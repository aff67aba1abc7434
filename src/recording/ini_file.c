#include "recording/ini_file.h"

#include "base/error.h"
#include "base/file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

struct ini_reader {
    struct ini_file *file;
    struct arena *arena;
    const char *text;
    unsigned line;
    bool line_was_cut, out_of_memory;
    unsigned first_long_line;
    int longest_line;
};

/* Indentation is dropped, or inih would join the line to the one before. */
static char *next_line(char *line, int room, void *context)
{
    struct ini_reader *reader = context;
    const char *text = reader->text + strspn(reader->text, " \t");
    if (!*text)
        return NULL;
    size_t length = strcspn(text, "\r\n");
    reader->line++;
    reader->longest_line = room - 1;
    reader->line_was_cut = length >= (size_t)room;
    snprintf(line, (size_t)room, "%.*s", (int)length, text);
    /* inih would take the colon of TRCIDR0(id:0x78) for the separator. */
    char *colon = line + strcspn(line, ":=");
    for (; *colon == ':' && memchr(line, '(', (size_t)(colon - line)); colon += strcspn(colon, ":="))
        *colon = ' ';
    text += length;
    text += *text == '\r';
    reader->text = text + (*text == '\n');
    return line;
}

/* inih drops a comment after ; but not one after #, and keeps quotes. */
static const char *bare_value(struct arena *arena, const char *value)
{
    const char *closing = *value == '"' ? strchr(value + 1, '"') : NULL;
    if (closing)
        return arena_copy(arena, value + 1, (size_t)(closing - value - 1));
    size_t length = 0;
    while (value[length] && !(value[length] == '#' && (!length || isblank((unsigned char)value[length - 1]))))
        length++;
    while (length && isblank((unsigned char)value[length - 1]))
        length--;
    return arena_copy(arena, value, length);
}

static int add_entry(void *context, const char *section, const char *key, const char *value)
{
    struct ini_reader *reader = context;
    if (reader->line_was_cut && !reader->first_long_line && strcasecmp(key, "description") != 0)
        reader->first_long_line = reader->line;
    struct ini_entry entry = { arena_strdup(reader->arena, section), arena_strdup(reader->arena, key),
                               bare_value(reader->arena, value), reader->line };
    reader->out_of_memory |=
        !entry.section || !entry.key || !entry.value || !vec_push(&reader->file->entries, entry);
    return true;
}

static bool parse(struct ini_file *file, const struct mapped_file *bytes, struct arena *arena,
                  struct taken_error *err)
{
    if (bytes->size > LARGEST_INI_FILE)
        return fail_at(err, TAKEN_LIMIT, file->path, TAKEN_NO_OFFSET, "an INI file may have at most %d bytes",
                       LARGEST_INI_FILE);
    if (memchr(bytes->data, 0, bytes->size))
        return fail_at(err, TAKEN_BAD_FORMAT, file->path, TAKEN_NO_OFFSET,
                       "this is not UTF-8 text; if it is UTF-16, save it as UTF-8");
    struct ini_reader reader = { .file = file,
                                 .arena = arena,
                                 .text = arena_copy(arena, bytes->data, bytes->size) };
    int bad_line = reader.text ? ini_parse_stream(next_line, &reader, add_entry, &reader) : -1;
    if (bad_line < 0 || reader.out_of_memory)
        return fail_no_memory(err);
    if (reader.first_long_line)
        return fail_at(err, TAKEN_LIMIT, file->path, TAKEN_NO_OFFSET, "line %u is longer than %d bytes",
                       reader.first_long_line, reader.longest_line);
    return !bad_line || fail_at(err, TAKEN_BAD_FORMAT, file->path, TAKEN_NO_OFFSET,
                                "line %d is neither [section] nor key=value", bad_line);
}

bool ini_file_read(struct ini_file *file, const char *path, struct arena *arena, struct taken_error *err)
{
    *file = (struct ini_file){ .path = path };
    struct mapped_file bytes;
    if (!file_map(&bytes, path, err))
        return false;
    bool ok = parse(file, &bytes, arena, err);
    file_unmap(&bytes);
    return ok;
}

void ini_file_free(struct ini_file *file)
{
    vec_free(&file->entries);
}

bool ini_entry_is_in(const struct ini_entry *entry, const char *section)
{
    return !strcasecmp(entry->section, section);
}

const struct ini_entry *ini_file_find(const struct ini_file *file, const char *section, const char *key)
{
    size_t length = strlen(key);
    vec_each(entry, &file->entries) {
        if (!ini_entry_is_in(entry, section) || strncasecmp(entry->key, key, length) != 0)
            continue;
        const char *rest = entry->key + length + strspn(entry->key + length, " \t");
        if (!*rest || *rest == '(')
            return entry;
    }
    return NULL;
}

const struct ini_entry *ini_file_require(const struct ini_file *file, const char *section, const char *key,
                                         struct taken_error *err)
{
    const struct ini_entry *entry = ini_file_find(file, section, key);
    if (!entry)
        error_set(err, TAKEN_BAD_FORMAT, file->path, TAKEN_NO_OFFSET, "%s is missing from [%s]", key,
                  section);
    return entry && ini_entry_has_value(file, entry, err) ? entry : NULL;
}

bool ini_entry_has_value(const struct ini_file *file, const struct ini_entry *entry, struct taken_error *err)
{
    return *entry->value || fail_at(err, TAKEN_BAD_FORMAT, file->path, TAKEN_NO_OFFSET,
                                    "line %u: %s has no value", entry->line, entry->key);
}

bool ini_file_number(const struct ini_file *file, const struct ini_entry *entry, uint64_t *number,
                     struct taken_error *err)
{
    char *end;
    errno = 0;
    *number = strtoull(entry->value, &end, strncasecmp(entry->value, "0x", 2) ? 10 : 16);
    return (isdigit((unsigned char)*entry->value) && !*end && !errno) ||
           fail_at(err, TAKEN_BAD_FORMAT, file->path, TAKEN_NO_OFFSET,
                   "line %u: %s is \"%s\", which is no number", entry->line, entry->key, entry->value);
}
