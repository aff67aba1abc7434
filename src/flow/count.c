#include "flow/count.h"

#include "base/error.h"
#include "base/workers.h"
#include "flow/cycles.h"
#include "flow/health.h"
#include "flow/lanes.h"
#include "flow/selection.h"

enum {
    /* Small pieces keep a worker's lanes close together in the trace, and so in the same code. */
    SMALLEST_PIECE = 32 << 10,
    MOST_PIECES = 1 << 17,
    /* Each worker decodes the code anew, which a short trace does not repay. */
    PIECES_PER_WORKER = 32,
    RELEASE_BYTES = 2 << 20,
    TABLE_MEMORY = 96 << 20,
    LEAST_TABLE_MEMORY = 12 << 20,
};

struct job {
    struct taken_input *input;
    const struct taken_profile_options *options;
    struct walk_setup setup;
    bool plain;
    uint64_t piece_size;
    piece_list pieces;
    struct share *shares;
    unsigned workers;
    pthread_mutex_t lock; /* over the shares' bounds and the progress */
    uint64_t done_bytes, total_bytes;
};

/* One worker's pieces. Neighbours run the same code, so a worker keeps to a run of them, and takes half of
 * the longest that remains when it has finished its own. */
struct share {
    struct job *job;
    size_t next, end;
    struct lane_result result;
    bool ok;
};

static void take_over_pieces(struct share *share)
{
    struct share *longest = share;
    for (struct share *other = share->job->shares; other < share->job->shares + share->job->workers; other++)
        if (other->end - other->next > longest->end - longest->next)
            longest = other;
    size_t end = longest->end;
    longest->end -= (end - longest->next + 1) / 2;
    share->next = longest->end;
    share->end = end;
}

/* A page fault can map megabytes around it, so trace is released well behind the pieces being read. The
 * stretches overlap, to catch what a slow lane has mapped again. */
static void release_behind(const struct job *job, size_t finished)
{
    size_t period = RELEASE_BYTES / job->piece_size + 1;
    if (finished % period || finished < 2 * period)
        return;
    size_t end = finished - period, count = MIN(end, 2 * period);
    trace_pieces_release(&job->input->recording, job->pieces.items + end - count, count);
}

static const struct trace_piece *next_piece(void *context, const struct trace_piece *finished)
{
    struct share *share = context;
    struct job *job = share->job;
    const struct taken_input_options *options = &job->input->options;
    if (finished)
        release_behind(job, (size_t)(finished - job->pieces.items));

    pthread_mutex_lock(&job->lock);
    job->done_bytes += finished ? finished->size : 0;
    if (finished && options->progress)
        options->progress(options->progress_context, job->done_bytes, job->total_bytes);
    if (share->next == share->end)
        take_over_pieces(share);
    const struct trace_piece *piece = share->next < share->end ? &job->pieces.items[share->next++] : NULL;
    pthread_mutex_unlock(&job->lock);
    return piece;
}

static void work(void *context, unsigned worker)
{
    struct job *job = context;
    struct share *share = &job->shares[worker];
    struct lane_options options = {
        .setup = &job->setup,
        .profile = job->options,
        .table_memory = MAX(TABLE_MEMORY / job->workers, LEAST_TABLE_MEMORY),
        .plain = job->plain,
        .next_piece = next_piece,
        .context = share,
    };
    share->ok = lanes_count(&options, &share->result);
}

/* The split never depends on the number of workers, so neither does the result. */
static uint64_t usual_piece_size(const struct recording *recording)
{
    uint64_t total = 0;
    vec_each(stream, &recording->streams)
        vec_each(extent, &stream->extents)
            total += extent->size;
    return MAX(total / MOST_PIECES, SMALLEST_PIECE);
}

static bool plan(struct job *job, uint64_t piece_size)
{
    job->piece_size = piece_size ? piece_size : usual_piece_size(&job->input->recording);
    if (!job->setup.protocol->split(&job->input->recording, job->piece_size, &job->pieces))
        return false;
    size_t count = 0;
    vec_each(piece, &job->pieces) {
        if (selection_holds_cpu(&job->options->selection, piece->cpu)) {
            job->total_bytes += piece->size;
            job->pieces.items[count++] = *piece;
        }
    }
    job->workers = workers_for(job->input->options.threads, count / PIECES_PER_WORKER);
    job->shares = calloc(job->workers, sizeof *job->shares);
    for (size_t i = 0; job->shares && i < job->workers; i++)
        job->shares[i] =
            (struct share){ job, count * i / job->workers, count * (i + 1) / job->workers, .ok = false };
    return job->shares;
}

static bool add_result(struct lane_result *sum, const struct lane_result *more)
{
    for (size_t i = 0; i < more->cycles_by_thread.capacity; i++) {
        const struct map_entry *entry = &more->cycles_by_thread.entries[i];
        uint64_t *cycles = entry->used ? map_at(&sum->cycles_by_thread, entry->key, entry->subkey) : NULL;
        if (cycles)
            *cycles += entry->value;
        else if (entry->used)
            return false;
    }
    return counts_add(&sum->counts, &more->counts);
}

static bool gather(struct job *job, struct counts *counts)
{
    struct lane_result *sum = &job->shares[0].result;
    for (unsigned i = 0; i < job->workers; i++)
        if (!job->shares[i].ok || (i && !add_result(sum, &job->shares[i].result)))
            return false;
    if (!counts_normalise(&sum->counts))
        return false;
    sum->counts.has_cycles = job->setup.timing == TIMING_CYCLES;
    if (sum->counts.has_cycles)
        cycles_round(&sum->counts, &sum->cycles_by_thread);
    health_warn(&sum->counts.health, &job->input->warnings);

    /* Whatever the caller had is usually nothing, so it is added to ours. */
    bool had_counts = counts->parts.count;
    if (!counts_add(&sum->counts, counts) || (had_counts && !counts_normalise(&sum->counts)))
        return false;
    counts_free(counts);
    *counts = sum->counts;
    sum->counts = (struct counts){ 0 };
    return true;
}

static void job_free(struct job *job)
{
    for (unsigned i = 0; job->shares && i < job->workers; i++) {
        counts_free(&job->shares[i].result.counts);
        map_free(&job->shares[i].result.cycles_by_thread);
    }
    free(job->shares);
    vec_free(&job->pieces);
    walk_setup_free(&job->setup);
}

bool flow_count(struct taken_input *input, const struct taken_profile_options *options,
                const struct count_tuning *tuning, struct counts *counts, struct taken_error *err)
{
    const struct recording *recording = &input->recording;
    const struct trace_protocol *protocol = trace_protocol_of(recording);
    if (!protocol)
        return fail_at(err, TAKEN_EMPTY, recording->path, TAKEN_NO_OFFSET, "holds no instruction trace");

    struct job job = { .input = input,
                       .options = options,
                       .plain = tuning && tuning->plain,
                       .lock = PTHREAD_MUTEX_INITIALIZER };
    enum timing timing = protocol->has_cycles(recording) ? TIMING_CYCLES : TIMING_EVENTS;
    bool ok = walk_setup_init(&job.setup, recording, input->program, timing) &&
              plan(&job, tuning ? tuning->piece_size : 0);
    const uint64_t window[] = { options->selection.from_ns, options->selection.until_ns };
    job.setup.extra_alarms = (struct alarms){ window, window[1] ? 2 : window[0] ? 1 : 0 };
    if (ok)
        workers_run(job.workers, work, &job);
    ok = ok && gather(&job, counts);
    job_free(&job);
    return ok || fail_no_memory(err);
}
