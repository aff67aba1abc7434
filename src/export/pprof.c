/* pprof's profile: one sample for each instruction, with its inline stack. Protocol buffers that follow one
 * another merge, so each item is written as a profile of its own and none is held in memory. */
#include "export/exporter.h"

#include "base/error.h"
#include "export/names.h"
#include "program/identity.h"

#include <pprof.pb-c.h>
#include <unistd.h>
#include <zlib.h>

enum { DEEPEST_INLINING = 64 };
enum value { VALUE_INSTRUCTIONS, VALUE_CYCLES, VALUE_SAMPLES, VALUE_WEIGHT, VALUES };

struct pprof_writer {
    ProtobufCBuffer buffer; /* first, for append() */
    gzFile file;
    struct names strings;
    struct map function_ids;
    uint64_t locations;
    bool has_value[VALUES];
    bool out_of_memory;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    gzfwrite(bytes, 1, size, ((struct pprof_writer *)buffer)->file);
}

#define EMIT(writer, field, item)                                                                            \
    do {                                                                                                     \
        Pprof__Profile profile = PPROF__PROFILE__INIT;                                                       \
        __typeof__(*profile.field) items[] = { (item) };                                                     \
        profile.n_##field = 1;                                                                               \
        profile.field = items;                                                                               \
        pprof__profile__pack_to_buffer(&profile, &(writer)->buffer);                                         \
    } while (0)

static int64_t string_index(struct pprof_writer *writer, const char *text)
{
    size_t known = writer->strings.list.count;
    uint32_t number = 0;
    writer->out_of_memory |= !names_add(&writer->strings, text ? text : "", &number);
    if (writer->strings.list.count > known)
        EMIT(writer, string_table, (char *)writer->strings.list.items[number]);
    return number;
}

static void write_value_types(struct pprof_writer *writer, const struct taken_profile *profile)
{
    static const char *const names[VALUES] = { "instructions", "cycles", "samples", "weight" };
    writer->has_value[VALUE_INSTRUCTIONS] = profile->sources & ~(unsigned)(PROFILE_SAMPLES | PROFILE_SPE);
    writer->has_value[VALUE_CYCLES] = profile->counts.has_cycles;
    writer->has_value[VALUE_SAMPLES] = profile->sources & (PROFILE_SAMPLES | PROFILE_SPE);
    writer->has_value[VALUE_WEIGHT] = writer->has_value[VALUE_SAMPLES];
    string_index(writer, "");
    Pprof__Profile defaults = PPROF__PROFILE__INIT;
    for (size_t i = 0; i < VALUES; i++) {
        if (!writer->has_value[i])
            continue;
        Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
        type.type = string_index(writer, names[i]);
        type.unit = string_index(writer, "count");
        EMIT(writer, sample_type, &type);
        if (!defaults.default_sample_type)
            defaults.default_sample_type = type.type;
    }
    pprof__profile__pack_to_buffer(&defaults, &writer->buffer);
}

static uint64_t function_id(struct pprof_writer *writer, const struct source_frame *frame)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.system_name = string_index(writer, frame->function);
    function.filename = string_index(writer, frame->file);
    uint64_t *id = map_at(&writer->function_ids, (uint64_t)function.system_name, (uint64_t)function.filename);
    writer->out_of_memory |= !id;
    if (!id || *id)
        return id ? *id : 0;
    struct arena scratch = { 0 };
    function.id = *id = writer->function_ids.count;
    function.name = string_index(writer, demangle(frame->function, false, &scratch));
    function.start_line = frame->function_line;
    EMIT(writer, function, &function);
    arena_free(&scratch);
    return function.id;
}

/* Where debug information names no function, the symbol does. */
static size_t frames_at(struct image *image, uint64_t address, struct source_frame *frames)
{
    size_t depth = image_source(image, address, frames, DEEPEST_INLINING);
    if (!depth)
        frames[depth++] = (struct source_frame){ 0 };
    const struct symbol *symbol = image_symbol(image, address);
    if (!frames[depth - 1].function && symbol)
        frames[depth - 1].function = symbol->name;
    return depth;
}

static void write_location(struct pprof_writer *writer, struct image *image, Pprof__Mapping *mapping,
                           uint64_t address)
{
    struct source_frame frames[DEEPEST_INLINING];
    Pprof__Line lines[DEEPEST_INLINING], *line_pointers[DEEPEST_INLINING];
    Pprof__Location place = PPROF__LOCATION__INIT;
    place.id = ++writer->locations;
    place.mapping_id = mapping->id;
    place.address = address;
    place.line = line_pointers;
    for (size_t i = 0, depth = frames_at(image, address, frames); i < depth; i++) {
        if (!frames[i].function)
            continue;
        pprof__line__init(&lines[i]);
        lines[i].function_id = function_id(writer, &frames[i]);
        lines[i].line = frames[i].line;
        line_pointers[place.n_line++] = &lines[i];
        mapping->has_functions = true;
        if (frames[i].file)
            mapping->has_filenames = mapping->has_line_numbers = mapping->has_inline_frames = true;
    }
    EMIT(writer, location, &place);
}

static void write_sample(struct pprof_writer *writer, const struct instruction_count *instruction)
{
    const uint64_t counts[VALUES] = { instruction->executions, instruction->cycles, instruction->samples,
                                      instruction->weight };
    int64_t values[VALUES];
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = 1;
    sample.location_id = &writer->locations;
    sample.value = values;
    for (size_t i = 0; i < VALUES; i++)
        if (writer->has_value[i])
            values[sample.n_value++] = (int64_t)MIN(counts[i], INT64_MAX);
    EMIT(writer, sample, &sample);
}

/* Addresses are those of the ELF file, as if it were loaded where it was linked. */
static void write_binary(struct pprof_writer *writer, struct image *image, const struct count_part *part)
{
    instruction_list instructions = { 0 };
    writer->out_of_memory |= !profile_instructions(part, &instructions);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = part->image + UINT64_C(1);
    mapping.filename = string_index(writer, image_path(image));
    mapping.build_id = string_index(writer, build_id_text(image_identity(image)).text);
    vec_each(instruction, &instructions) {
        write_location(writer, image, &mapping, instruction->address);
        write_sample(writer, instruction);
    }
    if (instructions.count) {
        mapping.memory_start = instructions.items[0].address;
        mapping.memory_limit = vec_last(&instructions)->address + LONGEST_INSTRUCTION;
        mapping.file_offset = image_file_offset(image, mapping.memory_start);
    }
    EMIT(writer, mapping, &mapping);
    vec_free(&instructions);
}

static bool write_pprof(const struct export_job *job, FILE *stream, struct taken_error *err)
{
    int descriptor = dup(fileno(stream));
    struct pprof_writer writer = { .buffer = { append }, .file = gzdopen(descriptor, "wb") };
    if (!writer.file) {
        close(descriptor);
        return fail_errno(err, "the pprof profile", "write it");
    }
    write_value_types(&writer, job->profile);
    for (size_t i = 0; i < job->part_count; i++)
        write_binary(&writer, export_image(job, job->parts[i]), job->parts[i]);
    names_free(&writer.strings);
    map_free(&writer.function_ids);
    if (gzclose(writer.file) != Z_OK)
        return fail_errno(err, "the pprof profile", "write it");
    return !writer.out_of_memory || fail_no_memory(err);
}

const struct exporter pprof_exporter = { "pprof", "pb.gz", 0, write_pprof };
