#include "cli.h"

static bool records, packets, ranges;

static const struct cli_option options[] = {
    { "records", 0, NULL, "print the records of a perf.data", .flag = &records },
    { "packets", 0, NULL, "print the packets of each trace buffer", .flag = &packets },
    { "ranges", 0, NULL, "print the ranges of instructions that ran, in order", .flag = &ranges },
    { 0 },
};

static int run(struct text_list operands)
{
    struct taken_error err;
    struct taken_dump_options dump = {
        .size = sizeof dump,
        .parts = (records ? TAKEN_DUMP_RECORDS : 0) | (packets ? TAKEN_DUMP_PACKETS : 0) |
                 (ranges ? TAKEN_DUMP_RANGES : 0),
    };
    struct taken_input *input = cli_open(cli_input_path(operands), &err);
    return cli_finish(input, input && taken_dump(input, &dump, stdout, &err), &err);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "Print a recording's records and trace packets",
    .operands = "[FILE]",
    .description =
        "Prints a recording item by item, with file offsets: its records and then its packets, unless "
        "options choose. Only ranges need the binaries.",
    .options = options,
    .shares = SHARES_INPUT,
    .run = run,
};
