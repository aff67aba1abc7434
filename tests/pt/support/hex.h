/* Traces written as text, and what the decoder makes of them as text. */
#pragma once

#include "trace/decoder.h"

enum { MOST_HEX_BYTES = 1024 };

/* Bytes in hex, with or without spaces, among which "PSB" and "END" stand for PSB and PSBEND. "|" starts an
 * extent that continues, "/" one that does not, and "!" marks a loss after the extent so far. */
struct hex_trace {
    uint8_t bytes[MOST_HEX_BYTES];
    size_t size;
    struct trace_extent extents[16];
    struct trace_stream stream;
    struct recording recording;
};

void hex_trace_parse(struct hex_trace *trace, const char *text);

/* Every bit and mark, such as "sync@1000 TN ->2000 stop", with "+CYCLES" and "~TIME" as the timing allows.
 * The sync point that closes a piece is left out. The caller frees the text. */
char *batches_as_text(const struct recording *recording, const struct decode_options *options,
                      uint64_t piece_size);
