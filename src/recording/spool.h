/* Bytes gathered in a temporary file, so that unpacked data costs no resident memory. Zeroed, a spool is
 * empty. `name` is the input, for errors. */
#pragma once

#include "base/file.h"

#include <zstd.h>

struct spool {
    FILE *stream;
    uint64_t size;
    uint64_t packed_size; /* of the compressed input so far */
    ZSTD_DStream *zstd;
};

bool spool_write(struct spool *spool, const void *bytes, size_t size, struct taken_error *err);
/* Continues a zstd stream. Damaged data is no failure: it sets *damaged, and the next call starts afresh. */
bool spool_zstd(struct spool *spool, const uint8_t *bytes, size_t size, bool *damaged, const char *name,
                struct taken_error *err);
/* A whole gzip file, which lies in a mapped file. *damaged is set if it is cut short too. */
bool spool_gzip(struct spool *spool, const struct mapped_file *gzip, bool *damaged, const char *name,
                struct taken_error *err);
/* Frees the spool. If `complete`, maps what it gathered first. Returns whether it did. */
bool spool_finish(struct spool *spool, bool complete, struct mapped_file *file, struct taken_error *err);
