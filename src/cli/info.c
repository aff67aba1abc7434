#include "cli.h"

static bool print_info(struct taken_input *input, struct taken_error *err)
{
    struct taken_profile_options wanted = { .size = sizeof wanted, .without_returns = true };
    struct taken_info_options info = { sizeof info, shared.format, shared.colour };
    struct taken_profile *profile = taken_profile_build(input, &wanted, err);
    bool ok = profile && taken_info(profile, &info, stdout, err);
    taken_profile_free(profile);
    return ok;
}

static int run(struct text_list operands)
{
    struct taken_error err;
    struct taken_input *input = cli_open(cli_input_path(operands), &err);
    bool ok = input && print_info(input, &err);
    if (!ok || shared.format == TAKEN_FORMAT_CSV)
        return cli_finish(input, ok, &err);
    /* The warnings are part of the result, so they are not printed again. */
    cli_note_losses(input);
    taken_input_close(input);
    return cli_finish(NULL, true, NULL);
}

const struct command info_command = {
    .name = "info",
    .summary = "Say what a recording holds, what was lost and how to fix it",
    .operands = "[FILE]",
    .description =
        "Decodes a recording and says what it holds, how much of it could be decoded, which binaries "
        "were found, what was lost and why, and how to fix each loss. Start here when a profile is "
        "empty or thin.",
    .shares = SHARES_INPUT | SHARES_FORMAT,
    .run = run,
};
