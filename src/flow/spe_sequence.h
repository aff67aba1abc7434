/* The SPE records of all streams, one at a time, in the order of time. */
#pragma once

#include "flow/spe_context.h"
#include "trace/spe/reader.h"

struct spe_sequence {
    struct taken_input *input;
    VEC(struct spe_cursor *) heap; /* of the streams that have more, earliest first */
    struct spe_health health;
    bool started;
    /* Valid until the next call. */
    const struct spe_record *record;
    const struct spe_context *context;
    const struct trace_stream *stream;
};

/* `selection` outlives the sequence. False when memory is out; close the sequence either way. */
bool spe_sequence_open(struct spe_sequence *sequence, struct taken_input *input,
                       const struct taken_selection *selection);
/* Moves to the next selected record; false at the end. */
bool spe_sequence_next(struct spe_sequence *sequence);
/* Adds what was lost to the input's warnings. */
void spe_sequence_close(struct spe_sequence *sequence);
