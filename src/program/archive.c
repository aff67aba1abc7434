/* Layouts are those of PKWARE's APPNOTE.TXT, section 4.3. */
#include "program/archive.h"

#include "base/macros.h"

enum {
    LOCAL_SIGNATURE = 0x04034b50,
    ENTRY_SIGNATURE = 0x02014b50,
    END_SIGNATURE = 0x06054b50,
    END_SIZE = 22,
    METHOD_STORED = 0,
};

bool is_archive_name(const char *path)
{
    static const char *const extensions[] = { ".apk", ".hap", ".hsp", ".jar", ".zip" };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < LENGTH_OF(extensions); i++)
        if (strcmp(extension, extensions[i]) == 0)
            return true;
    return false;
}

static struct cursor cursor_at(const struct mapped_file *file, uint64_t file_offset)
{
    struct cursor cursor = cursor_over(file->data, file->size, 0);
    cursor_take(&cursor, file_offset);
    return cursor;
}

struct cursor archive_directory(const struct mapped_file *file)
{
    for (size_t comment = 0; comment <= UINT16_MAX && END_SIZE + comment <= file->size; comment++) {
        const uint8_t *end = file->data + file->size - END_SIZE - comment;
        if (load_u32(end) == END_SIGNATURE && load_u16(end + 20) == comment) {
            struct cursor start = cursor_at(file, load_u32(end + 16));
            return cursor_split(&start, load_u32(end + 12));
        }
    }
    return (struct cursor){ 0 };
}

/* Alignment pads the local header alone, so only it tells where the contents start. */
static bool locate_contents(const struct mapped_file *file, uint64_t header_offset,
                            struct archive_entry *entry)
{
    struct cursor local = cursor_at(file, header_offset);
    const uint8_t *header = cursor_take(&local, 30);
    if (!header || load_u32(header) != LOCAL_SIGNATURE)
        return false;
    cursor_take(&local, (uint64_t)load_u16(header + 26) + load_u16(header + 28));
    entry->file_offset = local.position;
    return cursor_take(&local, entry->size);
}

bool archive_next(const struct mapped_file *file, struct cursor *directory, struct archive_entry *entry)
{
    for (const uint8_t *header;
         (header = cursor_take(directory, 46)) && load_u32(header) == ENTRY_SIGNATURE;) {
        entry->size = load_u32(header + 24);
        entry->name_length = load_u16(header + 28);
        entry->name = (const char *)cursor_take(directory, entry->name_length);
        cursor_take(directory, (uint64_t)load_u16(header + 30) + load_u16(header + 32));
        if (entry->name && load_u16(header + 10) == METHOD_STORED &&
            locate_contents(file, load_u32(header + 42), entry))
            return true;
    }
    return false;
}

bool archive_entry_named(const struct mapped_file *file, const char *name, struct archive_entry *entry)
{
    size_t length = strlen(name);
    for (struct cursor directory = archive_directory(file); archive_next(file, &directory, entry);)
        if (entry->name_length == length && memcmp(entry->name, name, length) == 0)
            return true;
    return false;
}
