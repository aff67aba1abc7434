/* Core tables. Whatever table is accepted must give a finite prediction that can be printed. */
#include "fuzz.h"

#include <math.h>
#include <taken/analyze.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* push, add to memory, imul, a load from the stack, pop, cmp and a backward jne. */
    static const char loop[] = "50 48830701 480fafc0 488b5c2408 58 4839c3 75eb";
    struct taken_analysis_options options = { .size = sizeof options,
                                              .core = fuzz_file(0, data, size),
                                              .unrolled = size & 1 };
    struct taken_error err;
    struct taken_analysis *analysis = taken_analyze_hex(loop, &options, &err);
    if (analysis) {
        fuzz_require(isfinite(taken_analysis_region(analysis, 0)->cycles));
        fuzz_require(taken_analysis_write(analysis, NULL, fuzz_sink(), &err));
    }
    taken_analysis_free(analysis);
    return 0;
}
