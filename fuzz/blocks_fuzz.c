/* CSV files of blocks, and the same bytes as the code of a block and as the text of an AArch64 operand list.
 */
#include "fuzz.h"

#include "model/a64_syntax.h"
#include "model/analysis.h"

static void predict_code(const char *core, const uint8_t *data, size_t size)
{
    struct taken_analysis_options options = { .size = sizeof options, .core = core, .unrolled = size & 4 };
    struct taken_error err;
    struct taken_analysis *analysis = analysis_start(&options, FROM_CODE, &err);
    fuzz_require(analysis);
    if (analysis_add_code(analysis, (struct taken_region){ .name = "" }, data, size, &err))
        fuzz_require(taken_analysis_region(analysis, 0)->cycles > 0);
    taken_analysis_free(analysis);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct taken_analysis_options options = { .size = sizeof options, .core = "skylake" };
    struct taken_error err;
    taken_analysis_free(taken_analyze_blocks(fuzz_file(0, data, size), &options, &err));
    predict_code(size % 4 ? "goldencove" : "neoverse-v2", data, size);
    char *text = strndup((const char *)data, size);
    fuzz_require(text);
    a64_read_syntax(&(struct syntax){ 0 }, text);
    free(text);
    return 0;
}
