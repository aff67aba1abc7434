/* --itrace letters and -F lists: either is accepted within its limits, or refused with a message. */
#include "fuzz.h"

#include "view/script/fields.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct taken_error err = { 0 };
    struct itrace itrace;
    struct field_choice choice;
    fuzz_require(text);
    if (itrace_parse(&itrace, text, &err))
        fuzz_require(itrace.chain_size <= LONGEST_SAMPLE_STACK &&
                     itrace.last_branches <= LONGEST_SAMPLE_STACK && itrace.period <= INT64_MAX);
    else
        fuzz_require(err.cause != TAKEN_OK && *err.message);
    err.cause = TAKEN_OK;
    if (fields_choose(&choice, (const char *const[]){ text }, 1, &err))
        fuzz_require(!(choice.of_type[TYPE_HARDWARE].named & ~choice.of_type[TYPE_HARDWARE].fields));
    else
        fuzz_require(err.cause != TAKEN_OK);
    free(text);
    return 0;
}
