/* From sideband to address spaces. */
#include "program/program_internal.h"

#include "base/error.h"

#include <inttypes.h>

const struct image_kind *image_kind_of(const char *path)
{
    (void)path;
    return &elf_image;
}

static struct placement place(struct image *image, uint64_t start, uint64_t size, uint64_t file_offset)
{
    return (
        struct placement){ .mapping = { start, start + MIN(size, UINT64_MAX - start), image, file_offset } };
}

static bool map(struct program *program, const struct sideband *event)
{
    struct image_key key = { image_kind_of(event->mmap.path), event->mmap.path, event->mmap.build_id, 0 };
    if (program->context.recording->kind == RECORDING_SNAPSHOT) {
        key.kind = &plain_image;
        key.base = event->mmap.start - event->mmap.page_offset;
    }
    struct image *image = program_intern(program, key);
    if (image)
        spaces_map(event->mmap.executable ? &program->code : &program->data, event->pid, event->time_ns,
                   place(image, event->mmap.start, event->mmap.size, event->mmap.page_offset));
    return image;
}

static void start_process(struct program *program, const struct sideband *event, int32_t parent)
{
    if (event->pid == NO_ID || event->pid == parent)
        return;
    spaces_start(&program->code, event->pid, event->time_ns, parent);
    spaces_start(&program->data, event->pid, event->time_ns, parent);
}

static bool apply(struct program *program, const struct sideband *event)
{
    if (event->kind == SIDEBAND_EXEC)
        start_process(program, event, NO_ID);
    else if (event->kind == SIDEBAND_FORK)
        start_process(program, event, event->parent.pid);
    else if (event->kind == SIDEBAND_MMAP && !map(program, event))
        return false;
    return threads_apply(&program->threads, event);
}

static bool starts_like_elf(const char *path, bool *elf, struct taken_error *err)
{
    struct mapped_file file;
    if (!file_map(&file, path, err))
        return false;
    *elf = is_elf(file.data, file.size);
    file_unmap(&file);
    return true;
}

static bool map_given_image(struct program *program, const struct taken_image *given, struct taken_error *err)
{
    bool elf;
    if (!starts_like_elf(given->path, &elf, err))
        return false;
    struct image_key key = { elf ? &elf_image : &plain_image, given->path, .base = elf ? 0 : given->address };
    struct image *image = program_intern(program, key);
    if (!image)
        return fail_no_memory(err);
    image->named_by_user = true;
    if (image_state(image) != IMAGE_READY)
        return fail_with(err, TAKEN_BAD_FORMAT, "%s", image->problem);

    bool has_code = false;
    vec_each(segment, &image->segments) {
        if (!segment->executable || !segment->size)
            continue;
        uint64_t start = given->address + (segment->address - image->segments.items[0].address);
        spaces_map(&program->code, NO_ID, 0, place(image, start, segment->size, segment->file_offset));
        has_code = true;
    }
    return has_code || fail_at(err, TAKEN_BAD_FORMAT, given->path, TAKEN_NO_OFFSET, "holds no code to load");
}

bool program_load(struct program *program, struct taken_error *err)
{
    const struct taken_input_options *options = program->context.options;
    for (size_t i = 0; i < options->image_count; i++)
        if (!map_given_image(program, &options->images[i], err))
            return false;
    vec_each(event, &program->context.recording->sideband)
        if (!apply(program, event))
            return fail_no_memory(err);
    return !(program->code.out_of_memory || program->data.out_of_memory) || fail_no_memory(err);
}
