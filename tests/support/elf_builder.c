#include "support/elf_builder.h"

#include "support/test.h"

#include <string.h>
#include <sys/stat.h>

enum section { NONE, TEXT, BSS, NOTE, NAMES, SYMBOLS, SECTIONS };

struct elf_bytes {
    VEC(uint8_t) file;
    VEC(char) names;
    Elf64_Shdr sections[SECTIONS];
};

static uint32_t add_name(struct elf_bytes *elf, const char *name)
{
    uint32_t offset = (uint32_t)elf->names.count;
    assert_true(vec_append(&elf->names, name, strlen(name) + 1));
    return offset;
}

static void put(struct elf_bytes *elf, const void *bytes, size_t size)
{
    assert_true(vec_append(&elf->file, (const uint8_t *)bytes, size));
}

static void pad_to(struct elf_bytes *elf, size_t multiple)
{
    while (!elf->file.count || elf->file.count % multiple)
        put(elf, "", 1);
}

static Elf64_Shdr *begin_section(struct elf_bytes *elf, enum section index, const char *name, uint32_t type)
{
    pad_to(elf, 8);
    elf->sections[index] =
        (Elf64_Shdr){ .sh_name = add_name(elf, name), .sh_type = type, .sh_offset = elf->file.count };
    return &elf->sections[index];
}

static void put_memory(struct elf_bytes *elf, const struct elf_spec *spec)
{
    pad_to(elf, spec->file_offset ? spec->file_offset : 0x1000);
    Elf64_Shdr *text = begin_section(elf, TEXT, ".text", spec->debug_only ? SHT_NOBITS : SHT_PROGBITS);
    text->sh_flags = SHF_ALLOC | SHF_EXECINSTR;
    text->sh_addr = spec->address;
    text->sh_size = spec->size;
    for (size_t i = 0; i < spec->size; i++)
        put(elf, spec->code ? (const uint8_t *)spec->code + i : &(uint8_t){ (uint8_t)(i + spec->fill) }, 1);

    Elf64_Shdr *bss = begin_section(elf, BSS, ".bss", SHT_NOBITS);
    bss->sh_flags = SHF_ALLOC | SHF_WRITE;
    bss->sh_addr = elf_bss_address(spec);
    bss->sh_size = ELF_BSS_SIZE;
}

static void put_note(struct elf_bytes *elf, struct build_id id)
{
    Elf64_Shdr *note = begin_section(elf, NOTE, ".note.gnu.build-id", SHT_NOTE);
    put(elf, &(Elf64_Nhdr){ sizeof "GNU", id.size, NT_GNU_BUILD_ID }, sizeof(Elf64_Nhdr));
    put(elf, "GNU", sizeof "GNU");
    put(elf, id.bytes, id.size);
    pad_to(elf, 4);
    note->sh_size = elf->file.count - note->sh_offset;
    note->sh_addralign = 4;
}

static void put_symbols(struct elf_bytes *elf, const struct elf_spec *spec)
{
    Elf64_Shdr *table = begin_section(elf, SYMBOLS, ".symtab", SHT_SYMTAB);
    put(elf, &(Elf64_Sym){ 0 }, sizeof(Elf64_Sym));
    for (const struct elf_symbol *symbol = spec->symbols; symbol->name; symbol++) {
        Elf64_Sym entry = {
            .st_name = add_name(elf, symbol->name),
            .st_info = (uint8_t)ELF64_ST_INFO(symbol->binding, symbol->type),
            .st_shndx = symbol->address < spec->address + spec->size ? TEXT : BSS,
            .st_value = symbol->address,
            .st_size = symbol->size,
        };
        put(elf, &entry, sizeof entry);
    }
    table->sh_size = elf->file.count - table->sh_offset;
    table->sh_link = NAMES;
    table->sh_entsize = sizeof(Elf64_Sym);
}

static void put_headers(struct elf_bytes *elf, const struct elf_spec *spec)
{
    const Elf64_Shdr *text = &elf->sections[TEXT];
    const Elf64_Phdr segments[] = {
        { PT_LOAD, PF_R | PF_X, text->sh_offset, spec->address, 0, spec->size, spec->size, 0x1000 },
        { PT_LOAD, PF_R | PF_W, 0, elf_bss_address(spec), 0, 0, ELF_BSS_SIZE, 0x1000 },
    };
    pad_to(elf, 8);
    Elf64_Ehdr header = {
        .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
        .e_type = spec->type ? spec->type : ET_DYN,
        .e_machine = spec->machine ? spec->machine : EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof header,
        .e_shoff = elf->file.count,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof *segments,
        .e_phnum = LENGTH_OF(segments),
        .e_shentsize = sizeof *elf->sections,
        .e_shnum = SECTIONS,
        .e_shstrndx = NAMES,
    };
    put(elf, elf->sections, sizeof elf->sections);
    memcpy(elf->file.items, &header, sizeof header);
    memcpy(elf->file.items + sizeof header, segments, sizeof segments);
}

const char *scratch_with_folders(const char *name)
{
    for (const char *slash = name; (slash = strchr(slash + 1, '/'));) {
        char folder[256];
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - name), name);
        mkdir(scratch_path(folder), 0777);
    }
    return name;
}

const char *elf_build(const char *name, const struct elf_spec *spec)
{
    struct elf_bytes elf = { 0 };
    add_name(&elf, "");
    put_memory(&elf, spec);
    if (spec->id.size)
        put_note(&elf, spec->id);
    if (spec->symbols)
        put_symbols(&elf, spec);
    begin_section(&elf, NAMES, ".strtab", SHT_STRTAB);
    elf.sections[NAMES].sh_size = elf.names.count;
    put(&elf, elf.names.items, elf.names.count);
    put_headers(&elf, spec);

    const char *path = scratch_file(scratch_with_folders(name), elf.file.items, elf.file.count);
    vec_free(&elf.file);
    vec_free(&elf.names);
    return path;
}
