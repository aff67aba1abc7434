/* What the scalar and the vector form of the hot loop share. */
#pragma once

#include "trace/pt/state.h"

#include "base/cursor.h"

enum { PAD = 0x00, ESCAPE = 0x02, TIP = 0x0d, TIP_OPCODE_MASK = 0x1f, MTC = 0x59 };

/* The decoder's state that the loop changes, where the compiler can keep it in registers. */
struct scan {
    struct trace_batch *batch;
    uint32_t bit_count, mark_count;
    uint64_t open_byte; /* the bits of the batch's last, partial byte */
    uint64_t last_ip, cycles;
};

/* At most 56 bits. */
static ALWAYS_INLINE void scan_put_bits(struct scan *scan, uint64_t bits, unsigned count)
{
    unsigned used = scan->bit_count % 8;
    uint64_t word = scan->open_byte | bits << used;
    store_u64(&scan->batch->bits[scan->bit_count / 8], word);
    scan->open_byte = word >> ((used + count) & ~7U);
    scan->bit_count += count;
}

/* A TIP that has no CYC of its own shares the cycles of the TNT just before it. */
static inline bool pt_shares_cycles(const struct pt_decoder *decoder, unsigned next_header)
{
    return decoder->options.timing == TIMING_CYCLES && (next_header & TIP_OPCODE_MASK) == TIP;
}

/* Takes packets for as long as they are short TNT, TIP, PAD, MTC or CYC, and returns where it
 * stopped. Only on x86-64, and if decoder->wide. */
const uint8_t *pt_scan_wide(struct pt_decoder *decoder, struct scan *scan, const uint8_t *at,
                            const uint8_t *end);
