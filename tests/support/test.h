/* What every unit test needs: cmocka, seeded randomness, scratch files and the corpus. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* SplitMix64: any seed will do, and a failing one can be replayed. */
uint64_t random_next(uint64_t *seed);
/* A number below `bound`, which is not zero. */
uint32_t random_below(uint64_t *seed, uint32_t bound);

/* A path in a folder that is removed at exit. The string lives until then too. */
const char *scratch_path(const char *name);
/* Writes a scratch file and returns its path. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

/* The path of a corpus file, valid until exit. Skips the running test when the corpus is absent. */
const char *corpus_path(const char *name);
