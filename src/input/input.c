#include "input/input.h"

#include "base/error.h"
#include "base/options.h"

static bool own_text(struct arena *arena, const char **text)
{
    return !*text || (*text = arena_strdup(arena, *text));
}

static bool own_images(struct arena *arena, struct taken_input_options *options)
{
    if (!options->image_count)
        return true;
    struct taken_image *images = arena_copy(arena, options->images, options->image_count * sizeof *images);
    for (size_t i = 0; images && i < options->image_count; i++)
        if (!own_text(arena, &images[i].path))
            return false;
    return (options->images = images);
}

static bool own_binaries(struct arena *arena, struct taken_input_options *options)
{
    if (!options->binary_count)
        return true;
    const char **binaries = arena_copy(arena, options->binaries, options->binary_count * sizeof *binaries);
    for (size_t i = 0; binaries && i < options->binary_count; i++)
        if (!own_text(arena, &binaries[i]))
            return false;
    return (options->binaries = binaries);
}

static bool own_options(struct arena *arena, struct taken_input_options *options)
{
    const char **texts[] = { &options->symfs,    &options->buildid_dir, &options->vmlinux,
                             &options->kallsyms, &options->buffer,      &options->cpu_id };
    for (size_t i = 0; i < LENGTH_OF(texts); i++)
        if (!own_text(arena, texts[i]))
            return false;
    return own_images(arena, options) && own_binaries(arena, options);
}

static bool open_parts(struct taken_input *input, const char *path, struct taken_error *err)
{
    if (!own_options(&input->arena, &input->options) || !own_text(&input->arena, &path))
        return fail_no_memory(err);
    if (!recording_open(&input->recording, path, &input->options, &input->warnings, err))
        return false;
    input->program = program_open(&input->recording, &input->options, &input->warnings, err);
    if (!input->program)
        recording_close(&input->recording);
    return input->program;
}

static void release(struct taken_input *input)
{
    warnings_free(&input->warnings);
    arena_free(&input->arena);
    free(input);
}

struct taken_input *taken_input_open(const char *path, const struct taken_input_options *options,
                                     struct taken_error *err)
{
    struct taken_input *input = calloc(1, sizeof *input);
    if (!input) {
        (void)fail_no_memory(err);
        return NULL;
    }
    warnings_init(&input->warnings);
    if (options_copy(&input->options, sizeof input->options, options, err) && open_parts(input, path, err))
        return input;
    release(input);
    return NULL;
}

void taken_input_close(struct taken_input *input)
{
    if (!input)
        return;
    program_close(input->program);
    recording_close(&input->recording);
    release(input);
}

const struct taken_warning *taken_input_warning(const struct taken_input *input, size_t index)
{
    return index < input->warnings.list.count ? &input->warnings.list.items[index] : NULL;
}
