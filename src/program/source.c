#include "program/source.h"

#include "program/line_table.h"
#include "program/locate.h"
#include "program/scopes.h"
#include "program/search.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <zstd.h>

#define COMPRESSED_WITH_ZSTD 2

struct unit {
    Dwarf_Die die;
    bool indexed;
    line_list lines;
    struct scopes scopes;
    Dwarf_Files *files;
    const char **paths; /* for each file, once asked for */
    size_t file_count;
};

struct source_index {
    struct image *image;
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file shared_file; /* what dwz moved out of several debug files */
    struct cursor line_section;
    uint64_t lowest_code;
    VEC(struct unit) units;
    boundary_list boundaries;
};

static const struct warning_kind unreadable = {
    "debug-info-unreadable",
    "restore the debug information, or rebuild with -g",
    false,
};

static const struct warning_kind part_missing = {
    "debug-info-incomplete",
    "put the file where the binary names it",
    false,
};

static void warn_unreadable(const struct image *image, const char *cause)
{
    warnings_add(image->context->warnings, &unreadable, 1,
                 "the debug information of %s cannot be read (%s), so source lines are missing", image->path,
                 cause);
}

/* libelf undoes zlib, but zstd only from 0.189. */
static void expand_zstd(struct image *image, const struct elf_file *file, struct elf_section *section)
{
    enum { LARGEST_RATIO = 1024 };
    GElf_Chdr header;
    if (!(section->header.sh_flags & SHF_COMPRESSED) || !gelf_getchdr(section->handle, &header) ||
        header.ch_type != COMPRESSED_WITH_ZSTD)
        return;
    struct cursor packed = elf_file_contents(file, section);
    Elf_Data *data = elf_getdata(section->handle, NULL);
    bool plausible = cursor_take(&packed, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT)) &&
                     header.ch_size / LARGEST_RATIO <= packed.size;
    void *bytes = data && plausible ? arena_alloc(&image->arena, header.ch_size) : NULL;
    if (!bytes || ZSTD_decompress(bytes, header.ch_size, packed.data + packed.position,
                                  cursor_left(&packed)) != header.ch_size) {
        warn_unreadable(image, "a compressed section is damaged");
        return;
    }
    *data = (Elf_Data){ bytes, ELF_T_BYTE, EV_CURRENT, header.ch_size, 0, 1 };
    section->header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    gelf_update_shdr(section->handle, &section->header);
}

static bool is_unused_section(const char *name)
{
    static const char *const unused[] = { ".debug_loc", ".debug_mac", ".debug_pub", ".debug_frame" };
    for (size_t i = 0; i < LENGTH_OF(unused); i++)
        if (strncmp(name, unused[i], strlen(unused[i])) == 0)
            return true;
    return false;
}

static Dwarf *open_dwarf(struct image *image, const struct elf_file *file)
{
    for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);) {
        if (is_unused_section(section.name)) {
            /* libdw would decompress it regardless. */
            section.header.sh_type = SHT_NOBITS;
            gelf_update_shdr(section.handle, &section.header);
        } else if (strncmp(section.name, ".debug_", 7) == 0) {
            expand_zstd(image, file, &section);
        }
    }
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    if (!dwarf)
        warn_unreadable(image, dwarf_errmsg(-1));
    return dwarf;
}

static void attach_shared_file(struct source_index *index, const char *debug_path)
{
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(index->dwarf, &name, &id);
    if (id_size <= 0)
        return;
    if (locate_shared_debug_file(index->image, debug_path, name, build_id_from(id, (size_t)id_size),
                                 &index->shared_file))
        index->shared_dwarf = open_dwarf(index->image, &index->shared_file);
    if (index->shared_dwarf)
        dwarf_setalt(index->dwarf, index->shared_dwarf);
    else
        warnings_add(index->image->context->warnings, &part_missing, 1,
                     "%s was not found, so some functions of %s lack names", name, index->image->path);
}

static uint64_t lowest_code_of(const struct elf_file *file)
{
    uint64_t lowest = UINT64_MAX;
    for (struct elf_section section = { 0 }; elf_file_next_section(file, &section);)
        if (section.header.sh_flags & SHF_EXECINSTR)
            lowest = MIN(lowest, section.header.sh_addr);
    return lowest;
}

static struct cursor line_section_of(const struct elf_file *file)
{
    struct elf_section section;
    bool found =
        elf_file_section(file, ".debug_line", &section) || elf_file_section(file, ".zdebug_line", &section);
    const Elf_Data *data = found ? elf_getdata(section.handle, NULL) : NULL;
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size, 0) : (struct cursor){ 0 };
}

/* Clang writes no .debug_aranges, so the units themselves are asked. */
static bool list_units(struct source_index *index)
{
    Dwarf_CU *handle = NULL;
    Dwarf_Die die;
    uint8_t type;
    bool ok = true;
    while (ok && dwarf_get_units(index->dwarf, handle, &handle, NULL, &type, &die, NULL) == 0)
        if (type == DW_UT_compile || type == DW_UT_skeleton)
            ok = vec_push(&index->units, (struct unit){ .die = die });

    /* Backwards, since the linker keeps the first unit's copy of an inline function. */
    claim_list claims = { 0 };
    for (size_t i = index->units.count; ok && i-- > 0;)
        ok = claims_add(&claims, &index->units.items[i].die, (uint32_t)i, index->lowest_code);
    ok = ok && claims_flatten(&claims, &index->boundaries);
    vec_free(&claims);
    return ok;
}

static void open_index(struct source_index *index, struct image *image)
{
    index->image = image;
    bool separate = !elf_file_has_dwarf(&image->elf);
    const struct elf_file *file = separate ? image_debug_file(image) : &image->elf;
    if (!file || !elf_file_has_dwarf(file) || file->header.e_type == ET_REL)
        return;
    index->dwarf = open_dwarf(image, file);
    if (!index->dwarf)
        return;
    attach_shared_file(index, separate ? image->debug_path : image->file_path);
    index->lowest_code = lowest_code_of(file);
    index->line_section = line_section_of(file);
    if (!list_units(index))
        warn_unreadable(image, "out of memory");
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

/* The DIE that holds a unit's functions: with split DWARF, that of its .dwo file. */
static Dwarf_Die body_of(const struct source_index *index, struct unit *unit)
{
    uint8_t type;
    Dwarf_Die split;
    if (dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton)
        return unit->die;
    if (split.addr)
        return split;
    warnings_add(index->image->context->warnings, &part_missing, 1,
                 "a .dwo file of %s was not found, so inlined calls are missing", index->image->path);
    return unit->die;
}

static bool index_unit(struct source_index *index, struct unit *unit)
{
    unit->indexed = true;
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(&unit->die, DW_AT_stmt_list, &attribute), &offset) == 0) {
        struct cursor program = index->line_section;
        cursor_take(&program, offset);
        if (!line_table_read(program, index->lowest_code, &unit->lines))
            return false;
    }
    size_t file_count;
    if (dwarf_getsrcfiles(&unit->die, &unit->files, &file_count) == 0 &&
        (unit->paths = (const char **)arena_alloc(&index->image->arena, file_count * sizeof *unit->paths)))
        unit->file_count = file_count;
    Dwarf_Die body = body_of(index, unit);
    return scopes_read(&unit->scopes, &body, index->lowest_code);
}

static const char *path_of(struct source_index *index, struct unit *unit, uint32_t file)
{
    if (file >= unit->file_count)
        return NULL;
    if (!unit->paths[file]) {
        const char *name = dwarf_filesrc(unit->files, file, NULL, NULL);
        const char *folder = text_of(&unit->die, DW_AT_comp_dir);
        bool complete = !name || !folder || *name == '/' || strncmp(name, folder, strlen(folder)) == 0;
        unit->paths[file] = complete ? name : arena_printf(&index->image->arena, "%s/%s", folder, name);
    }
    return unit->paths[file];
}

static struct unit *unit_at(struct image *image, uint64_t address)
{
    if (!image->source && (image->source = arena_alloc(&image->arena, sizeof *image->source)))
        open_index(image->source, image);
    uint32_t owner = image->source ? owner_at(&image->source->boundaries, address) : NO_OWNER;
    struct unit *unit = owner == NO_OWNER ? NULL : &image->source->units.items[owner];
    if (unit && !unit->indexed && !index_unit(image->source, unit))
        warn_unreadable(image, "out of memory");
    return unit;
}

size_t source_find(struct image *image, uint64_t address, struct source_frame *frames, size_t capacity)
{
    struct unit *unit = unit_at(image, address);
    if (!unit)
        return 0;
    size_t rows = vec_count_up_to(&unit->lines, address);
    struct source_frame frame = { 0 };
    if (rows && unit->lines.items[rows - 1].file != NO_FILE) {
        const struct line_row *row = &unit->lines.items[rows - 1];
        frame = (struct source_frame){ NULL, path_of(image->source, unit, row->file), row->line,
                                       row->discriminator, 0 };
    }
    frames[0] = frame;
    size_t depth = 0;
    for (uint32_t next = owner_at(&unit->scopes.boundaries, address); next != NO_OWNER && depth < capacity;) {
        const struct scope *scope = scopes_describe(&unit->scopes, next);
        frame.function = scope->function;
        frame.function_line = scope->function_line;
        frames[depth++] = frame;
        frame = (struct source_frame){ NULL, path_of(image->source, unit, scope->call_file), scope->call_line,
                                       scope->call_discriminator, 0 };
        next = scope->parent;
    }
    return depth ? depth : frames[0].file != NULL;
}

void source_index_free(struct source_index *index)
{
    if (!index)
        return;
    vec_each(unit, &index->units) {
        vec_free(&unit->lines);
        scopes_free(&unit->scopes);
    }
    vec_free(&index->units);
    vec_free(&index->boundaries);
    dwarf_end(index->dwarf);
    dwarf_end(index->shared_dwarf);
    elf_file_close(&index->shared_file);
}
