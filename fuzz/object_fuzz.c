/* ELF files of code: their markers, relocations and the loops of their functions. */
#include "fuzz.h"

#include "program/elf_file.h"

#include <taken/analyze.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Text would go to an assembler, which is not what is being tested. */
    if (!is_elf(data, size))
        return 0;
    for (size_t function_count = 0; function_count <= 1; function_count++) {
        struct taken_analysis_options options = { .size = sizeof options,
                                                  .functions = (const char *const[]){ "*" },
                                                  .function_count = function_count };
        struct taken_analysis_write_options view = { .size = sizeof view, .format = TAKEN_FORMAT_JSON };
        struct taken_error err;
        struct taken_analysis *analysis = taken_analyze_file(fuzz_file(0, data, size), &options, &err);
        fuzz_require(!analysis || taken_analysis_write(analysis, &view, fuzz_sink(), &err));
        taken_analysis_free(analysis);
    }
    return 0;
}
