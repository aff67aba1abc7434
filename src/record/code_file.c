#include "record/code_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <string.h>

static bool read_elf(struct code_file *file, Elf *elf)
{
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &id);
    if (size > 0 && (size_t)size <= sizeof file->build_id.bytes) {
        memcpy(file->build_id.bytes, id, (size_t)size);
        file->build_id.size = (uint8_t)size;
    }
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_flags & PF_X &&
            !vec_push(&file->segments,
                      (struct code_segment){ header.p_offset, header.p_vaddr, header.p_filesz }))
            return false;
    }
    return true;
}

bool code_file_read(struct code_file *file)
{
    struct mapped_file bytes;
    struct taken_error ignored;
    file->readable = file_map(&bytes, file->path, &ignored);
    if (!file->readable)
        return true;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)bytes.data, bytes.size);
    bool ok = elf_kind(elf) != ELF_K_ELF || read_elf(file, elf);
    elf_end(elf);
    file_unmap(&bytes);
    return ok;
}

uint64_t code_file_vaddr(const struct code_file *file, uint64_t file_offset)
{
    vec_each(segment, &file->segments) {
        if (file_offset - segment->file_offset < segment->size)
            return segment->vaddr + (file_offset - segment->file_offset);
    }
    return file_offset;
}
