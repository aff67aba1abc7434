/* spe-generator PERIOD OUTPUT COUNTS COMMAND...: runs an AArch64 program under QEMU and writes an SPE record
 * about every PERIOD instructions, and the number of records at each address. Addresses and branch outcomes
 * are the program's own. Events and latencies are invented, which is why users are not offered this. */
#include "record/emulation.h"

#include <stdlib.h>

enum { SPE_CONFIG_TIMESTAMPS = 1 << 0, SPE_CONFIG_JITTER = 1 << 16 };

static const struct trace_description spe = {
    .pmu = "arm_spe_0",
    .event = "arm_spe_0//u",
    .machine = "aarch64",
    .cpu_id = "0x00000000410fd0c0",
    .config = SPE_CONFIG_TIMESTAMPS | SPE_CONFIG_JITTER,
    .type = AUXTRACE_SPE,
    .info = { EMULATED_PMU, 0 },
    .info_count = 2,
};

static bool generate(struct taken_recorder *recorder, int *wait_status, struct taken_error *err)
{
    if (!emulation_prepare_with(recorder, "spe-sampler.so", err))
        return false;
    recorder->emulation->description = spe;
    return taken_recorder_start(recorder, err) && taken_recorder_finish(recorder, wait_status, err);
}

int main(int argc, char **argv)
{
    struct taken_recorder *recorder = argc > 4 ? calloc(1, sizeof *recorder) : NULL;
    if (!recorder) {
        fputs("usage: spe-generator PERIOD OUTPUT COUNTS COMMAND...\n", stderr);
        return 2;
    }
    warnings_init(&recorder->warnings);
    recorder->options = (struct taken_record_options){ .interrupt_cycles = strtoull(argv[1], NULL, 10),
                                                       .output = argv[2],
                                                       .counts = argv[3],
                                                       .command = (const char *const *)argv + 4,
                                                       .unformatted = true /* refuses an x86-64 program */ };
    struct taken_error err;
    int wait_status = 0;
    bool ok = generate(recorder, &wait_status, &err);
    if (!ok)
        fprintf(stderr, "spe-generator: %s\n", err.message);
    taken_recorder_close(recorder);
    return !ok || wait_status;
}
