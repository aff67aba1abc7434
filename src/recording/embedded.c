#include "recording/embedded.h"

#include "recording/perf_file.h"

#include <ctype.h>

enum { SIMPLEPERF_ELF_FILE = 2 };

/* The field numbers of simpleperf's FileFeature, of its Symbol, and of its ElfFile. */
enum { FILE_PATH = 1, FILE_MIN_VADDR = 3, FILE_SYMBOL = 4, FILE_ELF = 6 };
enum { SYMBOL_VADDR = 1, SYMBOL_LENGTH = 2, SYMBOL_NAME = 3 };
enum { ELF_OFFSET_OF_MIN_VADDR = 1 };

typedef bool file_reader(struct recording *recording, struct cursor *section, struct embedded_file *file);

static struct build_id build_id_of_hex(const char *text)
{
    struct build_id id = { 0 };
    for (; id.size < sizeof id.bytes && isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]);
         text += 2)
        id.bytes[id.size++] = (uint8_t)strtoul((char[]){ text[0], text[1], 0 }, NULL, 16);
    return id;
}

static bool read_symbol_table(struct cursor *table, const char *(*read_name)(struct cursor *),
                              struct embedded_file *file)
{
    for (uint32_t left = cursor_u32(table); left; left--) {
        struct embedded_symbol symbol;
        symbol.address = cursor_u64(table);
        symbol.size = cursor_u32(table);
        symbol.name = read_name(table);
        if (table->overrun)
            break;
        if (!vec_push(&file->symbols, symbol))
            return false;
    }
    return true;
}

static bool read_hiperf_file(struct recording *recording, struct cursor *section, struct embedded_file *file)
{
    (void)recording;
    file->path = perf_read_string(section);
    cursor_u32(section);
    file->text_address = cursor_u64(section);
    file->text_offset = cursor_u64(section);
    file->build_id = build_id_of_hex(perf_read_string(section));
    return read_symbol_table(section, perf_read_string, file);
}

static bool read_old_simpleperf_file(struct recording *recording, struct cursor *section,
                                     struct embedded_file *file)
{
    (void)recording;
    struct cursor entry = cursor_split(section, cursor_u32(section));
    file->path = cursor_string(&entry);
    uint32_t type = cursor_u32(&entry);
    file->text_address = file->text_offset = cursor_u64(&entry);
    if (!read_symbol_table(&entry, cursor_string, file))
        return false;
    if (type == SIMPLEPERF_ELF_FILE && cursor_left(&entry))
        file->text_offset = cursor_u64(&entry);
    return true;
}

static uint64_t read_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

struct field {
    uint64_t number, value;
    struct cursor bytes;
};

/* These messages have only varints and length-delimited fields. */
static bool next_field(struct cursor *message, struct field *field)
{
    uint64_t tag = read_varint(message);
    *field = (struct field){ .number = tag >> 3, .value = read_varint(message) };
    if ((tag & 7) == 2)
        field->bytes = cursor_split(message, field->value);
    return !message->overrun && ((tag & 7) == 0 || (tag & 7) == 2);
}

static struct field field_of(struct cursor message, uint64_t number)
{
    for (struct field field; next_field(&message, &field);)
        if (field.number == number)
            return field;
    return (struct field){ 0 };
}

static const char *text_of(struct arena *arena, struct field field)
{
    return field.bytes.size ? arena_copy(arena, field.bytes.data, field.bytes.size) : "";
}

static bool read_simpleperf_file(struct recording *recording, struct cursor *section,
                                 struct embedded_file *file)
{
    struct cursor message = cursor_split(section, cursor_u32(section));
    file->text_address = field_of(message, FILE_MIN_VADDR).value;
    struct field elf = field_of(message, FILE_ELF);
    file->text_offset = elf.number ? field_of(elf.bytes, ELF_OFFSET_OF_MIN_VADDR).value : file->text_address;
    file->path = text_of(&recording->arena, field_of(message, FILE_PATH));
    for (struct field field; next_field(&message, &field);) {
        if (field.number != FILE_SYMBOL)
            continue;
        struct embedded_symbol symbol = { field_of(field.bytes, SYMBOL_VADDR).value,
                                          field_of(field.bytes, SYMBOL_LENGTH).value,
                                          text_of(&recording->arena, field_of(field.bytes, SYMBOL_NAME)) };
        if (!symbol.name || !vec_push(&file->symbols, symbol))
            return false;
    }
    return file->path;
}

static bool read_files(struct recording *recording, struct cursor section, file_reader *read_file)
{
    while (cursor_left(&section) && !section.overrun) {
        struct embedded_file file = { 0 };
        if (!read_file(recording, &section, &file) || !vec_push(&recording->embedded, file)) {
            vec_free(&file.symbols);
            return false;
        }
    }
    return true;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct embedded_file *)a)->path, ((const struct embedded_file *)b)->path);
}

bool embedded_files_read(struct recording *recording)
{
    const struct cursor *features = recording->perf->features;
    struct cursor hiperf = features[FEATURE_HIPERF_SYMBOLS];
    cursor_u32(&hiperf);
    bool ok = read_files(recording, hiperf, read_hiperf_file) &&
              read_files(recording, features[FEATURE_SIMPLEPERF_FILES], read_old_simpleperf_file) &&
              read_files(recording, features[FEATURE_SIMPLEPERF_FILES2], read_simpleperf_file);
    vec_sort(&recording->embedded, compare_paths);
    return ok;
}

const struct embedded_file *embedded_file_of(const struct recording *recording, const char *path)
{
    struct embedded_file key = { .path = path };
    return recording->embedded.count ? bsearch(&key, recording->embedded.items, recording->embedded.count,
                                               sizeof key, compare_paths)
                                     : NULL;
}
