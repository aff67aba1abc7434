/* Branch lists of either form. The path of this very program stands for a binary that is found, whose bytes
 * are then read as Arm code. */
#include "fuzz.h"

#include <taken/taken.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct taken_error err;
    struct taken_input *input = taken_input_open(fuzz_file(0, data, size), NULL, &err);
    if (input) {
        taken_profile_free(taken_profile_build(input, NULL, &err));
        taken_dump(input, NULL, fuzz_sink(), &err);
    }
    taken_input_close(input);
    return 0;
}
