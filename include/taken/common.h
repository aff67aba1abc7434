/* Errors, warnings and the other types that every part of the interface uses. */
#ifndef TAKEN_COMMON_H
#define TAKEN_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define TAKEN_API extern "C" __attribute__((visibility("default")))
#else
#define TAKEN_API __attribute__((visibility("default")))
#endif

enum taken_cause {
    TAKEN_OK,
    TAKEN_IO,          /* the system refused a read or a write */
    TAKEN_NO_MEMORY,   /* an allocation failed */
    TAKEN_BAD_FORMAT,  /* the input contradicts its format */
    TAKEN_TRUNCATED,   /* the input ends before anything usable */
    TAKEN_UNSUPPORTED, /* valid, but not something taken does */
    TAKEN_LIMIT,       /* past a documented limit */
    TAKEN_BAD_OPTION,  /* the caller asked for something impossible */
    TAKEN_NOT_FOUND,   /* no such binary, symbol or buffer */
    TAKEN_EMPTY,       /* the result would hold nothing */
    TAKEN_STOPPED,     /* a callback asked to stop, or the reader of the output went away */
};

#define TAKEN_NO_OFFSET UINT64_MAX

struct taken_error {
    enum taken_cause cause;
    uint64_t file_offset; /* in the file that the message names, or TAKEN_NO_OFFSET */
    char message[1008];   /* file, place, cause and, where there is one, the remedy */
};

/* Something the user should know beside a result. The strings belong to the handle it came from. */
struct taken_warning {
    const char *code;    /* stable, such as "binary-missing" */
    const char *message; /* what happened, and what it does to the result */
    const char *remedy;  /* empty when there is none */
    uint64_t count;      /* how often it happened */
    bool loses_data;     /* the result is incomplete because of it */
};

enum taken_format { TAKEN_FORMAT_TEXT, TAKEN_FORMAT_CSV, TAKEN_FORMAT_JSON };

/* Writes text from an input, such as a warning, so that it cannot steer a terminal: control characters and
 * bytes that are not UTF-8 become \xNN. */
TAKEN_API void taken_print_text(FILE *stream, const char *text);

/* "MAJOR.MINOR.PATCH" of the library in use. */
TAKEN_API const char *taken_version(void);

#endif
