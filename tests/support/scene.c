#include "support/scene.h"

struct sideband *scene_add(struct scene *scene, struct sideband event)
{
    assert_true(vec_push(&scene->recording.sideband, event));
    return vec_last(&scene->recording.sideband);
}

struct sideband *scene_mmap(struct scene *scene, int32_t pid, uint64_t time_ns, uint64_t start, uint64_t size,
                            uint64_t page_offset, const char *path)
{
    return scene_add(scene,
                     (struct sideband){ SIDEBAND_MMAP, pid, pid, NO_ID, time_ns,
                                        .mmap = { start, size, page_offset, path, .executable = true } });
}

bool scene_try_open(struct scene *scene, struct taken_error *err)
{
    scene->recording.path = scratch_path("perf.data");
    scene->recording.format = TRACE_PT;
    if (!scene->options.buildid_dir)
        scene->options.buildid_dir = scratch_path("no-cache");
    warnings_init(&scene->warnings);
    scene->program = program_open(&scene->recording, &scene->options, &scene->warnings, err);
    return scene->program;
}

void scene_open(struct scene *scene)
{
    struct taken_error err;
    if (!scene_try_open(scene, &err))
        fail_msg("%s", err.message);
}

void scene_close(struct scene *scene)
{
    program_close(scene->program);
    warnings_free(&scene->warnings);
    vec_free(&scene->recording.sideband);
    *scene = (struct scene){ 0 };
}

int scene_byte(struct scene *scene, int32_t pid, uint64_t address, uint64_t time_ns)
{
    const struct mapping *mapping = program_mapping(scene->program, pid, address, time_ns);
    if (!mapping)
        return -1;
    struct code code = mapping_code(mapping);
    return address - mapping->start < code.size ? code.bytes[address - mapping->start] : -1;
}

const char *scene_function(struct scene *scene, int32_t pid, uint64_t address, uint64_t time_ns)
{
    const struct mapping *mapping = program_mapping(scene->program, pid, address, time_ns);
    const struct symbol *symbol =
        mapping ? image_symbol(mapping->image, address - mapping_code(mapping).bias) : NULL;
    return symbol ? symbol->name : "";
}

char *shell_output(const char *format, ...)
{
    struct arena arena = { 0 };
    va_list arguments;
    va_start(arguments, format);
    const char *command = arena_printf(&arena, "set -e; cd '%s'; %s; echo", scratch_path(""),
                                       arena_vprintf(&arena, format, arguments));
    va_end(arguments);

    FILE *pipe = popen(command, "r");
    char *output = NULL;
    size_t capacity = 0;
    bool ran = pipe && getdelim(&output, &capacity, '\0', pipe) > 0;
    if ((pipe && pclose(pipe) != 0) || !ran)
        fail_msg("failed: %s", command);
    arena_free(&arena);
    return output;
}
