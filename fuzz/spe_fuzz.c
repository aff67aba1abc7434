/* SPE data, bare or in a perf.data, through everything that reads it. The reader's fast path must agree with
 * its plain one. */
#include "fuzz.h"

#include "input/input.h"
#include "recording/perf_file.h"
#include "trace/spe/reader.h"

#include <taken/taken.h>

static uint64_t digest(const struct recording *recording, bool plain)
{
    static struct spe_reader reader;
    reader = (struct spe_reader){ .plain = plain };
    struct spe_record records[7];
    uint64_t hash = 0;
    vec_each(stream, &recording->streams) {
        for (size_t extent = 0; extent < stream->extents.count; extent++) {
            if (!spe_starts_piece(stream, extent))
                continue;
            spe_reader_start(&reader, recording, stream, extent);
            for (size_t count; (count = spe_reader_next(&reader, records, LENGTH_OF(records)));)
                hash = hash_pair(hash, hash_bytes(records, count * sizeof *records));
        }
    }
    return hash_pair(hash, hash_bytes(&reader.health, sizeof reader.health));
}

static void print_everything(struct taken_input *input, enum taken_format format)
{
    struct taken_error err;
    struct taken_mem *mem = taken_mem_build(
        input, &(struct taken_mem_options){ sizeof(struct taken_mem_options), .by_offset = 1 }, &err);
    struct taken_mem_print_options print = { sizeof print, .table = TAKEN_MEM_SUMMARY, .format = format };
    for (; mem && print.table <= TAKEN_MEM_OPERATION; print.table++)
        fuzz_require(taken_mem_print(mem, &print, fuzz_sink(), &err));
    fuzz_require(taken_mem_print_records(input, NULL, format, fuzz_sink(), &err) == (mem != NULL));
    taken_mem_free(mem);
    taken_profile_free(taken_profile_build(input, NULL, &err));
    taken_dump(input, NULL, fuzz_sink(), &err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct taken_error err;
    bool is_bare = !perf_file_has_magic(&(struct mapped_file){ data, size });
    struct taken_input_options options = { sizeof options, .symfs = "/dev/null",
                                           .raw = is_bare ? TAKEN_RAW_SPE : TAKEN_RAW_NONE, .threads = 1 };
    struct taken_input *input = taken_input_open(fuzz_file(0, data, size), &options, &err);
    if (input && input->recording.format == TRACE_SPE) {
        fuzz_require(digest(&input->recording, true) == digest(&input->recording, false));
        print_everything(input, size % 3);
    }
    taken_input_close(input);
    return 0;
}
