/* Turning a recording's instruction trace into batches, whatever its format.
 *
 * Trace is cut into pieces by size alone. A piece owns everything from the first sync point that starts
 * inside it to the first that starts after it, so its decoder reads past its end, and the pieces of a source
 * can be decoded in any order with the same result as one pass. A PT piece ends with the next piece's
 * EVENT_SYNC, so that the code up to it is run. */
#pragma once

#include "recording/recording.h"
#include "trace/batch.h"

struct stream_position {
    size_t extent, offset;
};

struct trace_piece {
    const struct trace_stream *stream;
    const struct coresight_source *source; /* NULL for PT */
    int32_t cpu;                           /* NO_ID in a per-thread stream */
    struct stream_position start, end;
    uint64_t size;
};

/* In stream order; the pieces of one stream and source are adjacent. */
typedef VEC(struct trace_piece) piece_list;

enum timing {
    TIMING_EVENTS, /* only events have a time */
    TIMING_CYCLES, /* a mark also follows each run of bits that the trace gives cycles for */
    TIMING_FULL,   /* a mark also ends each run of bits that share a time, and every mark has one */
};

/* Times in ascending order. */
struct alarms {
    const uint64_t *times_ns;
    size_t count;
};

/* UINT64_MAX if there is none. */
uint64_t alarms_first_after(const struct alarms *alarms, uint64_t time_ns);

enum { ALARM_LISTS = 3 };

struct decode_options {
    enum timing timing;
    struct alarms alarms[ALARM_LISTS]; /* EVENT_TIME is given whenever the clock passes any of these */
    bool side_events;                  /* give EVENT_PTWRITE, EVENT_POWER and EVENT_PAGING */
    bool plain;                        /* CoreSight: take a packet at a time, to test the fast path against */
    /* Without CYC, read nothing before the piece. It then repeats the CBR, and its time may start behind. */
    bool cold_start;
};

/* The first alarm after a time; UINT64_MAX if there is none. */
uint64_t next_alarm(const struct decode_options *options, uint64_t time_ns);

/* How the flow layer must read a piece's bits and targets. */
struct trace_rules {
    /* PT: a bit for each conditional branch and compressed return. CoreSight: a bit for every branch, and
     * after a taken one the target, if there is one at that bit. */
    bool atoms;
    bool wait_takes_atom;
    bool return_stack; /* CoreSight: an indirect branch with no target pops it */
};

struct trace_decoder;

struct trace_protocol {
    /* Appends pieces of about `piece_size` bytes. Sources that cannot be decoded are named in the warnings.
     */
    bool (*split)(const struct recording *recording, uint64_t piece_size, piece_list *pieces);
    bool (*has_cycles)(const struct recording *recording);
    struct trace_rules (*rules)(const struct trace_piece *piece);
    /* A decoder is reused from piece to piece. NULL when memory is out. */
    struct trace_decoder *(*create)(const struct recording *recording);
    void (*start)(struct trace_decoder *decoder, const struct trace_piece *piece,
                  const struct decode_options *options);
    /* Overwrites the batch with what comes next; false at the end of the piece. Damage becomes EVENT_GAP. */
    bool (*next)(struct trace_decoder *decoder, struct trace_batch *batch);
    void (*destroy)(struct trace_decoder *decoder);
};

extern const struct trace_protocol pt_protocol, coresight_protocol;

/* NULL if the recording holds no instruction trace. */
const struct trace_protocol *trace_protocol_of(const struct recording *recording);

/* Drops a decoded piece's bytes from resident memory. */
void trace_piece_release(const struct trace_piece *piece);
/* Likewise for a run of pieces, with whatever lies between them in the file. */
void trace_pieces_release(const struct recording *recording, const struct trace_piece *pieces, size_t count);
