/* A binary: its segments, symbols, PLT stubs, and the DWARF of its first functions. */
#include "fuzz.h"

#include "program/landing_pads.h"
#include "program/program.h"

enum { MOST_FUNCTIONS = 32 };

static void ask_at(struct image *image, uint64_t address)
{
    struct source_frame frames[4];
    size_t size, depth = image_source(image, address, frames, LENGTH_OF(frames));
    fuzz_require(depth <= LENGTH_OF(frames));
    for (size_t i = 0; i < depth; i++)
        fprintf(fuzz_sink(), "%s%s", frames[i].function ? frames[i].function : "",
                frames[i].file ? frames[i].file : "");
    const uint8_t *code = image_code(image, address, &size);
    if (code)
        fputc(code[0] ^ code[size - 1], fuzz_sink());
    struct routines routines = routines_of(image);
    landing_pad_of(&routines, address);
    image_isa(image, address);
    image_perf_symbol(image, address);
    image_file_offset(image, address);
}

static void ask(struct image *image)
{
    size_t count;
    const struct symbol *symbols = image_symbols(image, &count);
    for (size_t i = 0; i < count; i++) {
        fuzz_require(image_symbol(image, symbols[i].address) == &symbols[i]);
        fuzz_require(!i || symbols[i].address - symbols[i - 1].address >= symbols[i - 1].size);
        fputs(symbols[i].name, fuzz_sink());
        if (i < MOST_FUNCTIONS)
            ask_at(image, symbols[i].address + symbols[i].size / 2);
    }
    image_identity(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct sideband mapping = { .mmap = { 0x10000, 0x2000, 0, fuzz_file(0, data, size),
                                          .executable = true } };
    struct recording recording = { .path = "", .sideband = { &mapping, 1, 1 } };
    struct taken_input_options options = { .buildid_dir = "/nonexistent" };
    struct warnings warnings;
    struct taken_error err;
    unsetenv("DEBUGINFOD_URLS");
    warnings_init(&warnings);
    struct program *program = program_open(&recording, &options, &warnings, &err);
    fuzz_require(program);
    struct code code = mapping_code(program_mapping(program, 0, 0x10000, 0));
    if (code.size)
        fputc(code.bytes[0] ^ code.bytes[code.size - 1], fuzz_sink());
    ask(program_image(program, 0));
    program_close(program);
    warnings_free(&warnings);
    return 0;
}
