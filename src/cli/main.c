#include "cli.h"

#include <string.h>

#define POINT_TO_COMMAND(name) &name##_command,
const struct command *const commands[] = { EACH_COMMAND(POINT_TO_COMMAND) NULL };
const struct command *running_command;

const struct command *find_command(const char *name)
{
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp((*command)->name, name) == 0)
            return *command;
    cli_usage_error("there is no command '%s'", name);
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--version") == 0 || strcmp(name, "version") == 0) {
        printf("taken %s\n", taken_version());
        return cli_finish(NULL, true, NULL);
    }
    running_command =
        strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 ? &help_command : find_command(name);
    struct text_list operands = parse_options(running_command, argc - 1, argv + 1);
    settle_shared_values();
    return running_command->run(operands);
}
