#include "base/options.h"

#include "base/error.h"

#include <string.h>

enum { LARGEST_OPTIONS = 4096 };

bool options_copy(void *ours, size_t our_size, const void *theirs, struct taken_error *err)
{
    memset(ours, 0, our_size);
    if (theirs) {
        size_t their_size = *(const size_t *)theirs;
        if (their_size < sizeof(size_t) || their_size > LARGEST_OPTIONS)
            return fail_with(err, TAKEN_BAD_OPTION, "options.size must be the sizeof the options struct");
        for (size_t i = our_size; i < their_size; i++)
            if (((const uint8_t *)theirs)[i])
                return fail_with(err, TAKEN_UNSUPPORTED, "an option is set that taken %s lacks",
                                 taken_version());
        memcpy(ours, theirs, MIN(our_size, their_size));
    }
    *(size_t *)ours = our_size;
    return true;
}
