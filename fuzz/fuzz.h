/* What the fuzz targets share. A target is one file, NAME_fuzz.c, that defines the function below. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Crashes, and so makes a finding, unless the condition holds. */
#define fuzz_require(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *condition, const char *file, int line);

enum { FUZZ_FILES = 4 };

/* The path of a file in memory that holds these bytes until the next call with the same `slot`. */
const char *fuzz_file(unsigned slot, const void *bytes, size_t size);
/* A stream that discards what is written to it. */
FILE *fuzz_sink(void);
