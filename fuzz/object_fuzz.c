/* ELF files of code: their markers, relocations and the loops of their functions. */
#include "fuzz.h"

#include "program/elf_file.h"

#include <taken/analyze.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Text would go to an assembler, which is not what is being tested. */
    if (!is_elf(data, size))
        return 0;
    for (size_t symbol_count = 0; symbol_count <= 1; symbol_count++) {
        struct taken_analysis_options options = { .size = sizeof options,
                                                  .symbols = (const char *const[]){ "*" },
                                                  .symbol_count = symbol_count };
        struct taken_analysis_view view = { .size = sizeof view, .format = TAKEN_FORMAT_JSON };
        struct taken_error err;
        struct taken_analysis *analysis = taken_analyze_file(fuzz_file(0, data, size), &options, &err);
        fuzz_require(!analysis || taken_analysis_write(analysis, &view, fuzz_sink(), &err));
        taken_analysis_free(analysis);
    }
    return 0;
}
