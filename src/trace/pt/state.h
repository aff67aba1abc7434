/* The inside of the PT decoder, which turns packets into batches without seeing any code.
 *
 *   protocol.c  cuts streams into pieces, and fills a batch step by step
 *   sync.c      PSB+, the edges of pieces and runs, and recovery from damage
 *   events.c    every other packet
 *   scan.c      the common packets again, fast, and in columns.c and scan_wide.c with vectors
 *   emit.c      writing to the batch, with time and cycles
 *
 * A PSB resets all that a decoder knows, so the result does not depend on where pieces start. */
#pragma once

#include "trace/pt/clock.h"
#include "trace/pt/errata.h"

enum {
    /* Past these a batch takes no new TNT, which leaves room for the TIPs deferred behind the last one. */
    PT_TNT_BIT_LIMIT = BATCH_BITS - 64,
    PT_TNT_MARK_LIMIT = BATCH_MARKS - 256,
    PT_TNT_EVENT_LIMIT = BATCH_EVENTS - 48,
    PT_MOST_WAITING = 4,
    /* Past these it takes nothing, which leaves room for all that one step can add. */
    PT_MARK_LIMIT = BATCH_MARKS - 16,
    PT_EVENT_LIMIT = BATCH_EVENTS - 16,
};

enum pt_phase {
    PT_AT_STREAM_START,
    PT_AT_PSB,
    PT_IN_SYNC,
    PT_AT_RUN_END,
    PT_FINISHED,
};

/* What the packets since the last PSB have established. */
struct pt_flow {
    uint64_t last_ip;
    uint64_t cycles; /* that no mark has been given yet */
    uint8_t isa, next_isa;
    bool enabled, overflowed, in_transaction;

    /* Earlier packets claim the next FUP, so that it is no branch. Their events wait for its address. */
    bool fup_claimed;
    uint8_t waiting_count;
    struct trace_event waiting[PT_MOST_WAITING];

    bool aborting; /* the next FUP is a branch even so */
    bool in_async; /* a FUP waits for its TIP */
    uint64_t async_from;
};

struct pt_decoder {
    const struct recording *recording;
    struct decode_options options;
    /* The clock runs on through each PSB and measures its rate, as perf's does. */
    bool fine_clock;
    bool wide; /* scan_wide.c may be used */

    enum pt_phase phase;
    struct pt_reader reader, last_psb;
    uint64_t piece_size;    /* a PSB at or past this value of `reader.passed` is the next piece's */
    uint64_t batched;       /* the value of `reader.passed` up to which batches have counted bytes */
    uint64_t packet_offset; /* in the file */

    struct pt_flow flow;
    struct pt_clock clock;
    uint64_t alarm_ns;
    uint8_t reported_ratio;
    struct trace_batch *batch;
};

/* sync.c */
void pt_enter_piece(struct pt_decoder *decoder, const struct trace_piece *piece);
/* One step in any phase but PT_IN_SYNC and PT_FINISHED. */
void pt_synchronise(struct pt_decoder *decoder);
/* Gives up on the trace from `place` to the next PSB. */
void pt_lose_sync(struct pt_decoder *decoder, const struct pt_reader *place, enum pt_status status);
/* Whether the packets ahead show that tracing is off. */
bool pt_disabled_ahead(struct pt_reader reader, bool trust_psb);

/* events.c: false if the packet is out of place. It is no PSB, and the clock has taken it. */
bool pt_take_packet(struct pt_decoder *decoder, const struct pt_packet *packet);
enum isa pt_isa_of(const struct pt_packet *mode_exec);

/* scan.c: takes as many packets as it can, perhaps none. Only for when pt_flow_is_plain(). */
void pt_scan(struct pt_decoder *decoder);

/* emit.c */
void pt_emit_bits(struct pt_decoder *decoder, const struct pt_packet *tnt);
void pt_emit_target(struct pt_decoder *decoder, uint64_t address);
/* Fills in the event's time, place and instruction set. */
void pt_emit_event(struct pt_decoder *decoder, struct trace_event event);
/* For TIMING_FULL: gives the present time to the marks from `first` on. */
void pt_date_marks(struct pt_decoder *decoder, uint32_t first);
/* For TIMING_FULL: gives the present time to the bits that no mark follows yet. */
void pt_date_bits(struct pt_decoder *decoder);
/* Emits EVENT_TIME if the clock has passed the alarm, and then sets the next. */
void pt_check_alarm(struct pt_decoder *decoder);
void pt_set_next_alarm(struct pt_decoder *decoder);

/* A TNT is just bits, and a TIP just a target. */
static inline bool pt_flow_is_plain(const struct pt_flow *flow)
{
    return flow->enabled && !flow->fup_claimed && !flow->in_async && flow->isa == flow->next_isa;
}
