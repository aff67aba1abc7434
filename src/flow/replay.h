/* The ordered replay: all cores turn pieces of trace into paths, and the calling thread reads those in the
 * order of their times. Without a clock, it reads one buffer after another. */
#pragma once

#include "flow/path.h"
#include "input/input.h"

/* Where and when the legs or the event that come with it happened. */
struct replay_context {
    struct thread_id thread;
    uint32_t thread_index; /* threads are numbered from 0 as they appear */
    uint32_t lane;         /* likewise for CPUs, or for the buffers of threads */
    int32_t cpu;
    const struct trace_stream *stream;
    bool selected; /* the selection names this thread, whatever the time */
    struct address_space space;
    uint64_t time_ns; /* never goes back within a lane */

    /* For calls only: the lane's next timestamp, and what lies between the start of the legs and it. */
    uint64_t next_time_ns; /* 0 if it is not in sight */
    uint64_t instructions_to_next_time;
    bool runs_to_next_time; /* without tracing stopping */
};

/* Each is false to end the replay, after filling the replay's error. */
struct replay_observer {
    bool (*run)(void *observer, const struct replay_context *context, const struct leg *legs, size_t count);
    bool (*event)(void *observer, const struct replay_context *context, const struct path_event *event);
};

struct replay_request {
    /* Trace outside its CPUs and time is skipped piece by piece, so some of what lies outside is still given.
     */
    const struct taken_selection *selection;
    const struct taken_filter *filter; /* only sets HOP_WANTED; may be NULL */
    bool timeless;                     /* ignore the trace's clock */
    bool side_events;                  /* give syncs, PTWRITE and power events */
    /* Give a CoreSight exception as perf does: as the flags of the last instruction before it. */
    bool perf_exceptions;
    bool for_calls;      /* set HOP_LEAVES on direct jumps too, and look ahead to timestamps */
    uint64_t piece_size; /* 0: the default */
    bool plain;          /* walk one block at a time */
};

/* Whether the recording's trace has timestamps that are on its clock. */
bool replay_is_timed(const struct recording *recording);
/* Fails with TAKEN_EMPTY, saying what the input holds instead, unless it has instruction trace. */
bool replay_require_trace(const struct taken_input *input, struct taken_error *err);

/* Gaps are described in the input's warnings. */
bool replay_run(struct taken_input *input, const struct replay_request *request,
                const struct replay_observer *observer, void *observer_context, struct taken_error *err);
