/* Baseline: libipt's block decoder, its fastest full decode, counting instructions and nothing else. */
#include "perf_data.h"

#include <err.h>
#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct pt_block_decoder *open_decoder(const struct perf_data *recording)
{
    struct pt_config config;
    pt_config_init(&config);
    config.begin = recording->trace;
    config.end = recording->trace + recording->trace_size;
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(&config);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    if (!decoder || !cache)
        errx(EXIT_FAILURE, "libipt gives no decoder");
    pt_iscache_set_limit(cache, (uint64_t)1 << 32);
    for (size_t i = 0; i < recording->mapping_count; i++) {
        const struct code_mapping *code = &recording->mappings[i];
        int section = pt_iscache_add_file(cache, code->path, code->file_offset, code->size, code->start);
        if (pt_image_add_cached(pt_blk_get_image(decoder), cache, section, NULL) < 0)
            warnx("libipt cannot read %s", code->path);
    }
    return decoder;
}

/* Decodes until an error or the end of the trace, and returns which. */
static int count_instructions(struct pt_block_decoder *decoder, int status, uint64_t *instructions)
{
    while (status >= 0) {
        struct pt_event event;
        struct pt_block block = { 0 };
        status = status & pts_event_pending ? pt_blk_event(decoder, &event, sizeof event)
                                            : pt_blk_next(decoder, &block, sizeof block);
        *instructions += block.ninsn;
    }
    return status;
}

int main(int argc, char **argv)
{
    static struct perf_data recording;
    read_perf_data(argc, argv, &recording);
    double start = cpu_seconds();
    struct pt_block_decoder *decoder = open_decoder(&recording);
    uint64_t instructions = 0, errors = 0;
    for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;)
        errors += count_instructions(decoder, status, &instructions) != -pte_eos;
    printf("libipt instructions %" PRIu64 " errors %" PRIu64 " seconds %.3f\n", instructions, errors,
           cpu_seconds() - start);
    return 0;
}
