#include "model/object.h"

#include "base/error.h"

#include <inttypes.h>
#include <string.h>

static int compare_index(const void *index, const void *section)
{
    return COMPARE(*(const size_t *)index, ((const struct code_section *)section)->index);
}

static const struct code_section *section_at(const struct object *object, size_t index)
{
    if (!object->sections.count)
        return NULL;
    return bsearch(&index, object->sections.items, object->sections.count, sizeof *object->sections.items,
                   compare_index);
}

const struct code_section *object_section_of(const struct object *object, const GElf_Sym *symbol)
{
    const struct code_section *section = section_at(object, symbol->st_shndx);
    return section && symbol->st_value - section->address <= section->size ? section : NULL;
}

/* Unrelocated, all globals would share one address and seem to depend on each other. So each other section
 * and each undefined symbol gets a megabyte of its own. */
static uint64_t placeholder_address(const struct object *object, size_t symbol_index, size_t section_index)
{
    GElf_Sym symbol = { 0 };
    elf_symbols_get(&object->symbols, symbol_index, &symbol);
    if (symbol.st_shndx == section_index)
        return symbol.st_value;
    bool placed = symbol.st_shndx != SHN_UNDEF && symbol.st_shndx < SHN_LORESERVE;
    return placed ? ((uint64_t)symbol.st_shndx << 20) + symbol.st_value : (symbol_index + 512) << 20;
}

static uint32_t relocated_x86(uint32_t word, uint64_t type, uint64_t target, uint64_t place)
{
    switch (type) {
    case R_X86_64_32:
    case R_X86_64_32S:
    case R_X86_64_TPOFF32:
        return (uint32_t)target;
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
        return (uint32_t)(target - place);
    default:
        return word;
    }
}

static uint32_t relocated_a64(uint32_t word, uint64_t type, uint64_t target, uint64_t place)
{
    uint32_t pages = (uint32_t)((target >> 12) - (place >> 12)), low = target & 0xfff;
    uint32_t words = (uint32_t)((target - place) >> 2);
    switch (type) {
    case R_AARCH64_ADR_PREL_PG_HI21:
    case R_AARCH64_ADR_GOT_PAGE:
        return word | (pages & 3) << 29 | (pages >> 2 & 0x7ffff) << 5;
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
        return word | low << 10;
    case R_AARCH64_LDST16_ABS_LO12_NC:
        return word | low >> 1 << 10;
    case R_AARCH64_LDST32_ABS_LO12_NC:
        return word | low >> 2 << 10;
    case R_AARCH64_LDST64_ABS_LO12_NC:
        return word | low >> 3 << 10;
    case R_AARCH64_LDST128_ABS_LO12_NC:
        return word | low >> 4 << 10;
    case R_AARCH64_JUMP26:
    case R_AARCH64_CALL26:
        return word | (words & 0x3ffffff);
    case R_AARCH64_CONDBR19:
        return word | (words & 0x7ffff) << 5;
    default:
        return word;
    }
}

static void relocate(const struct object *object, const struct elf_section *relocations)
{
    const struct code_section *section = section_at(object, relocations->header.sh_info);
    Elf_Data *data = section ? elf_getdata(relocations->handle, NULL) : NULL;
    GElf_Rela entry;
    for (int i = 0; data && gelf_getrela(data, i, &entry); i++) {
        uint32_t word;
        if (section->size < sizeof word || entry.r_offset > section->size - sizeof word)
            continue;
        uint8_t *field = (uint8_t *)section->bytes + entry.r_offset;
        uint64_t target =
            placeholder_address(object, GELF_R_SYM(entry.r_info), section->index) + (uint64_t)entry.r_addend;
        memcpy(&word, field, sizeof word);
        word = (object->isa == ISA_A64 ? relocated_a64 : relocated_x86)(word, GELF_R_TYPE(entry.r_info),
                                                                        target, entry.r_offset);
        memcpy(field, &word, sizeof word);
    }
}

static bool read_sections(struct object *object, struct taken_error *err)
{
    bool linked = object->elf.header.e_type != ET_REL;
    size_t total = 0;
    for (struct elf_section section = { 0 }; elf_file_next_section(&object->elf, &section);) {
        const GElf_Shdr *header = &section.header;
        if (header->sh_type != SHT_PROGBITS || !(header->sh_flags & SHF_EXECINSTR))
            continue;
        if (header->sh_offset > object->elf.size || header->sh_size > object->elf.size - header->sh_offset ||
            (total += header->sh_size) > object->elf.size)
            return fail_at(err, TAKEN_TRUNCATED, object->path, header->sh_offset,
                           "the code does not fit the file");
        struct code_section code = { elf_ndxscn(section.handle), header->sh_addr,
                                     object->elf.data + header->sh_offset, header->sh_size };
        if (!linked)
            code.bytes = arena_copy(&object->arena, code.bytes, code.size);
        if (!code.bytes || !vec_push(&object->sections, code))
            return fail_no_memory(err);
    }
    for (struct elf_section section = { 0 }; !linked && elf_file_next_section(&object->elf, &section);)
        if (section.header.sh_type == SHT_RELA)
            relocate(object, &section);
    return true;
}

bool object_open(struct object *object, const void *bytes, size_t size, const char *path,
                 struct taken_error *err)
{
    object->path = path;
    if (!elf_file_copy(&object->elf, bytes, size, path, err))
        return false;
    unsigned machine = object->elf.header.e_machine;
    if (machine != EM_X86_64 && machine != EM_AARCH64)
        return fail_with(err, TAKEN_UNSUPPORTED, "%s: only x86-64 and AArch64 code can be analysed", path);
    object->isa = machine == EM_AARCH64 ? ISA_A64 : ISA_X86_64;
    object->symbols = elf_file_symbols(&object->elf, SHT_SYMTAB);
    if (!object->symbols.count)
        object->symbols = elf_file_symbols(&object->elf, SHT_DYNSYM);
    return read_sections(object, err);
}

void object_close(struct object *object)
{
    elf_file_close(&object->elf);
    vec_free(&object->sections);
    arena_free(&object->arena);
}

const char *object_place(const struct object *object, const struct code_section *section, size_t offset,
                         struct arena *arena)
{
    uint64_t address = section->address + offset;
    for (size_t i = 0; i < object->symbols.count; i++) {
        GElf_Sym symbol = { 0 };
        const char *name = elf_symbols_get(&object->symbols, i, &symbol);
        if (symbol.st_shndx == section->index && address - symbol.st_value < symbol.st_size &&
            (name = demangle(name, false, arena)))
            return arena_printf(arena, "%s+0x%" PRIx64, name, address - symbol.st_value);
    }
    return arena_printf(arena, "0x%" PRIx64, address);
}
