/* Each of these fills *err and is false, so a failing path is one statement. */
#pragma once

#include "base/macros.h"

#include <taken/common.h>

void error_set(struct taken_error *err, enum taken_cause cause, const char *path, uint64_t file_offset,
               const char *format, ...) PRINTF_LIKE(5);
void error_set_errno(struct taken_error *err, const char *path, const char *action);

/* Lets the compiler and the analyser see that the macros below are false. */
static inline bool failed(void)
{
    return false;
}

#define fail_with(err, cause, ...) (error_set(err, cause, NULL, TAKEN_NO_OFFSET, __VA_ARGS__), failed())
/* "PATH: at offset 0x…: MESSAGE", without the place for TAKEN_NO_OFFSET. */
#define fail_at(err, cause, path, file_offset, ...)                                                          \
    (error_set(err, cause, path, file_offset, __VA_ARGS__), failed())
/* "PATH: cannot ACTION: strerror(errno)". */
#define fail_errno(err, path, action) (error_set_errno(err, path, action), failed())
#define fail_no_memory(err) fail_with(err, TAKEN_NO_MEMORY, "out of memory")
