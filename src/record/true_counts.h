#pragma once

#include "record/journal.h"

/* Writes "PATH ADDRESS COUNT" for each instruction that QEMU ran, by path and then by ELF address, which is
 * in hexadecimal. No trace is decoded for it. */
bool true_counts_write(FILE *stream, const struct journal *journal, struct taken_error *err);
