#pragma once

#include <taken/common.h>

/* Copies a caller's options struct, which starts with its size and may be NULL, into this build's layout.
 * A shorter one is padded with defaults; a longer one is refused if it sets a field this build lacks. */
bool options_copy(void *ours, size_t our_size, const void *theirs, struct taken_error *err);
