#include "recording/embedded.h"

#include "recording/perf_file.h"

#include <ctype.h>
#include <simpleperf_files.pb-c.h>

enum { SIMPLEPERF_MODULE = 1, SIMPLEPERF_ELF_FILE = 2 };

typedef bool file_reader(struct recording *recording, struct cursor *section, struct embedded_file *file);

struct build_id build_id_of_hex(const char *text)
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
    if ((type == SIMPLEPERF_ELF_FILE || type == SIMPLEPERF_MODULE) && cursor_left(&entry))
        file->text_offset = cursor_u64(&entry);
    return true;
}

static bool copy_simpleperf_file(struct arena *arena, const Simpleperf__FileFeature *message,
                                 struct embedded_file *file)
{
    file->text_address = message->min_vaddr;
    file->text_offset = message->elf_file        ? message->elf_file->file_offset_of_min_vaddr
                        : message->kernel_module ? message->kernel_module->memory_offset_of_min_vaddr
                                                 : message->min_vaddr;
    for (size_t i = 0; i < message->n_symbol; i++) {
        const Simpleperf__Symbol *stored = message->symbol[i];
        struct embedded_symbol symbol = { stored->vaddr, stored->length, arena_strdup(arena, stored->name) };
        if (!symbol.name || !vec_push(&file->symbols, symbol))
            return false;
    }
    return (file->path = arena_strdup(arena, message->path));
}

static bool read_simpleperf_file(struct recording *recording, struct cursor *section,
                                 struct embedded_file *file)
{
    struct cursor entry = cursor_split(section, cursor_u32(section));
    Simpleperf__FileFeature *message = simpleperf__file_feature__unpack(NULL, entry.size, entry.data);
    file->path = "";
    if (!message)
        return true;
    bool ok = copy_simpleperf_file(&recording->arena, message, file);
    simpleperf__file_feature__free_unpacked(message, NULL);
    return ok;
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
