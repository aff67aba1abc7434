/* Baseline: OpenCSD's full decode of an emulated ETMv4 recording, counting instructions and nothing else. */
#include "perf_data.h"

#include <err.h>
#include <inttypes.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>

/* The registers of the emulated trace unit. */
static const ocsd_etmv4_cfg trace_unit = {
    .reg_idr0 = 0x28000ea1,
    .reg_idr1 = 0x4100f403,
    .reg_idr2 = 0x488,
    .reg_configr = 0x41,
    .reg_traceidr = 0x10,
    .arch_ver = ARCH_V8,
    .core_prof = profile_CortexA,
};

static uint64_t instructions;

static ocsd_datapath_resp_t count_element(const void *context, const ocsd_trc_index_t index, const uint8_t id,
                                          const ocsd_generic_trace_elem *element)
{
    (void)context, (void)index, (void)id;
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
        instructions += element->num_instr_range;
    return OCSD_RESP_CONT;
}

static dcd_tree_handle_t open_decoder(const struct perf_data *recording)
{
    dcd_tree_handle_t tree = ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED, OCSD_DFRMTR_FRAME_MEM_ALIGN);
    unsigned char id;
    if (!tree ||
        ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER, &trace_unit, &id))
        errx(EXIT_FAILURE, "OpenCSD gives no decoder");
    ocsd_dt_set_gen_elem_outfn(tree, count_element, NULL);
    for (size_t i = 0; i < recording->mapping_count; i++) {
        const struct code_mapping *code = &recording->mappings[i];
        size_t file_size;
        const uint8_t *bytes = map_file(code->path, &file_size) + code->file_offset;
        if (ocsd_dt_add_buffer_mem_acc(tree, code->start, OCSD_MEM_SPACE_ANY, bytes, (uint32_t)code->size))
            warnx("OpenCSD cannot map %s", code->path);
    }
    return tree;
}

int main(int argc, char **argv)
{
    static struct perf_data recording;
    read_perf_data(argc, argv, &recording);
    double start = cpu_seconds();
    dcd_tree_handle_t tree = open_decoder(&recording);
    for (uint32_t at = 0, used; at < recording.trace_size; at += used)
        if (OCSD_DATA_RESP_IS_FATAL(ocsd_dt_process_data(
                tree, OCSD_OP_DATA, at, (uint32_t)recording.trace_size - at, recording.trace + at, &used)))
            errx(EXIT_FAILURE, "OpenCSD gave up at byte %" PRIu32, at);
    ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
    printf("opencsd instructions %" PRIu64 " seconds %.3f\n", instructions, cpu_seconds() - start);
    return 0;
}
