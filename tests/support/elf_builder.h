/* Builds a small 64-bit ELF file: .text in one segment, and .bss in another a page after its end. */
#pragma once

#include "recording/recording.h"

#include <elf.h>

struct elf_symbol {
    const char *name;
    uint64_t address, size; /* in .bss if the address is past .text */
    uint8_t type, binding;  /* STT_* and STB_* */
};

struct elf_spec {
    uint16_t type, machine; /* 0: ET_DYN and EM_X86_64 */
    struct build_id id;
    uint64_t address;     /* of .text */
    uint64_t file_offset; /* of .text; 0: 0x1000 */
    const void *code;     /* NULL: byte i is i plus `fill` */
    size_t size;
    uint8_t fill;
    bool debug_only;                  /* .text has no contents */
    const struct elf_symbol *symbols; /* end with a NULL name; NULL: no .symtab */
};

enum { ELF_BSS_SIZE = 0x1000 };

static inline uint64_t elf_bss_address(const struct elf_spec *spec)
{
    return spec->address + spec->size + 0x1000;
}

/* Writes a scratch file, making the folders in its name, and returns its path. */
const char *elf_build(const char *name, const struct elf_spec *spec);
/* Makes the folders of a scratch file's name. */
const char *scratch_with_folders(const char *name);
