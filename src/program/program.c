#include "program/program_internal.h"

#include "base/error.h"
#include "program/search.h"

static bool check_epoch_count(const struct program *program, struct taken_error *err)
{
    uint64_t processes = program->code.process_epochs, kernel = program->code.kernel_epochs;
    if ((processes + 1) * (kernel + 1) <= UINT32_MAX)
        return true;
    return fail_at(
        err, TAKEN_LIMIT, program->context.recording->path, TAKEN_NO_OFFSET,
        "%u address spaces times %u versions of the kernel is past the limit of 2^32; record for a "
        "shorter time",
        (unsigned)processes, (unsigned)kernel);
}

struct program *program_open(const struct recording *recording, const struct taken_input_options *options,
                             struct warnings *warnings, struct taken_error *err)
{
    struct program *program = calloc(1, sizeof *program);
    if (!program) {
        (void)fail_no_memory(err);
        return NULL;
    }
    program->context =
        (struct image_context){ .recording = recording, .options = options, .warnings = warnings };
    if (program_load(program, err) && check_epoch_count(program, err))
        return program;
    program_close(program);
    return NULL;
}

void program_close(struct program *program)
{
    if (!program)
        return;
    vec_each(image, &program->images)
        image_free(*image);
    vec_free(&program->images);
    map_free(&program->image_index);
    spaces_free(&program->code);
    spaces_free(&program->data);
    threads_free(&program->threads);
    arena_free(&program->arena);
    free(program);
}

size_t program_image_count(const struct program *program)
{
    return program->images.count;
}

struct image *program_image(const struct program *program, uint32_t index)
{
    return program->images.items[index];
}

static bool has_key(const struct image *image, const struct image_key *key)
{
    return image->kind == key->kind && image->base == key->base &&
           build_id_equal(image->recorded_id, key->id) &&
           (key->id.size || strcmp(image->path, key->path) == 0);
}

static struct image *add_image(struct program *program, const struct image_key *key)
{
    struct image *image = arena_alloc(&program->arena, sizeof *image);
    const char *path = arena_strdup(&program->arena, key->path);
    if (!image || !path || !vec_push(&program->images, image))
        return NULL;
    image->kind = key->kind;
    image->context = &program->context;
    image->index = (uint32_t)(program->images.count - 1);
    image->path = path;
    image->recorded_id = key->id;
    image->base = key->base;
    image_init(image);
    return image;
}

struct image *program_intern(struct program *program, struct image_key key)
{
    key.id = build_id_from(key.id.bytes, key.id.size);
    uint64_t name =
        key.id.size ? hash_bytes(key.id.bytes, key.id.size) : hash_bytes(key.path, strlen(key.path));
    for (uint64_t attempt = 0;; attempt++) {
        uint64_t *position = map_at(&program->image_index, hash_pair(name, key.base), attempt);
        if (!position || (!*position && !add_image(program, &key)))
            return NULL;
        if (!*position)
            *position = program->images.count;
        if (has_key(program->images.items[*position - 1], &key))
            return program->images.items[*position - 1];
    }
}

struct image *program_add_image(struct program *program, const char *path, struct build_id identity)
{
    return program_intern(program, (struct image_key){ image_kind_of(path), path, identity, 0 });
}

static const struct mapping *find(const struct spaces *spaces, int32_t pid, uint64_t address,
                                  uint64_t time_ns)
{
    const struct placement *found = epoch_find(spaces_epoch(spaces, NO_ID, time_ns), address);
    if (!found)
        found = epoch_find(spaces_epoch(spaces, pid, time_ns), address);
    return found ? &found->mapping : NULL;
}

const struct mapping *program_mapping(struct program *program, int32_t pid, uint64_t address,
                                      uint64_t time_ns)
{
    return find(&program->code, pid, address, time_ns);
}

const struct mapping *program_data_mapping(struct program *program, int32_t pid, uint64_t address,
                                           uint64_t time_ns)
{
    return find(&program->data, pid, address, time_ns);
}

struct code mapping_code(const struct mapping *mapping)
{
    const struct placement *placement = (const struct placement *)mapping;
    struct code code =
        image_view(mapping->image, mapping->start, mapping->end - mapping->start, mapping->file_offset);
    code.id = placement->code_id;
    return code;
}

static struct variable variable_beside(const struct placement *code, uint64_t address)
{
    /* Asking for the code of a missing image would warn of one that may never have run. */
    if (!code || image_state(code->mapping.image) != IMAGE_READY)
        return (struct variable){ 0 };
    uint64_t elf_address = address - mapping_code(&code->mapping).bias;
    const struct symbol *symbol = image_data_symbol(code->mapping.image, elf_address);
    return symbol ? (struct variable){ symbol, code->mapping.image, elf_address - symbol->address }
                  : (struct variable){ 0 };
}

/* A binary is loaded in one piece, so its data belongs to the code just below or just above. */
struct variable program_variable(struct program *program, int32_t pid, uint64_t address, uint64_t time_ns)
{
    const int32_t owners[] = { pid, NO_ID };
    struct variable found = { 0 };
    for (size_t i = 0; i < LENGTH_OF(owners) && !found.symbol; i++) {
        const struct epoch *epoch = spaces_epoch(&program->code, owners[i], time_ns);
        found = variable_beside(epoch_before(epoch, address), address);
        const struct placement *above = epoch_after(epoch, address);
        if (!found.symbol && above && above->mapping.start - address <= UINT32_MAX)
            found = variable_beside(above, address);
    }
    return found;
}

uint32_t program_epoch(struct program *program, int32_t pid, uint64_t time_ns)
{
    const struct epoch *kernel = spaces_epoch(&program->code, NO_ID, time_ns);
    const struct epoch *process = pid == NO_ID ? NULL : spaces_epoch(&program->code, pid, time_ns);
    return (kernel ? kernel->number - 1 : 0) * (program->code.process_epochs + 1) +
           (process ? process->number : 0);
}

const uint64_t *program_epoch_times(const struct program *program, size_t *count)
{
    *count = program->code.change_times.count;
    return program->code.change_times.items;
}

struct thread_id program_thread_on(const struct program *program, int32_t cpu, uint64_t time_ns)
{
    const struct cpu_history *history = threads_cpu(&program->threads, cpu);
    size_t switches = history ? vec_count_up_to(&history->times, time_ns) : 0;
    /* Without a clock, only a CPU that ran a single thread can tell. */
    if (history && !time_ns)
        switches = history->times.count == 1;
    return switches ? history->threads.items[switches - 1] : (struct thread_id){ NO_ID, NO_ID };
}

const uint64_t *program_switch_times(const struct program *program, int32_t cpu, size_t *count)
{
    const struct cpu_history *history = threads_cpu(&program->threads, cpu);
    *count = history ? history->times.count : 0;
    return history ? history->times.items : NULL;
}

int32_t program_process_of(const struct program *program, int32_t tid, uint64_t time_ns)
{
    const struct thread_state *state = threads_state(&program->threads, tid, time_ns);
    return state ? state->pid : NO_ID;
}

const char *program_comm(const struct program *program, int32_t tid, uint64_t time_ns)
{
    const struct thread_state *state = threads_state(&program->threads, tid, time_ns);
    return state ? state->comm : NULL;
}
