/* Prints the instruction that ran most often in a recording.
 *
 *     cc hottest.c $(pkg-config --cflags --libs taken) -o hottest && ./hottest perf.data */
#include <inttypes.h>
#include <stdio.h>
#include <taken/taken.h>

struct search {
    uint64_t address, executions;
    uint32_t binary;
};

static bool keep_hottest(void *context, const struct taken_instruction *instruction)
{
    struct search *hottest = context;
    if (instruction->executions > hottest->executions)
        *hottest = (struct search){ instruction->address, instruction->executions, instruction->binary };
    return true;
}

static bool print_hottest(void *context, const struct taken_binary *binary)
{
    const struct search *hottest = context;
    if (binary->number == hottest->binary)
        printf("%s 0x%" PRIx64 " ran %" PRIu64 " times\n", binary->path, hottest->address,
               hottest->executions);
    return true;
}

int main(int argc, char **argv)
{
    struct search hottest = { 0 };
    struct taken_profile_visitor find = { .size = sizeof find,
                                          .context = &hottest,
                                          .instruction = keep_hottest };
    struct taken_profile_visitor print = { .size = sizeof print,
                                           .context = &hottest,
                                           .binary = print_hottest };
    struct taken_error err;

    struct taken_input *input = taken_input_open(argc > 1 ? argv[1] : "perf.data", NULL, &err);
    struct taken_profile *profile = input ? taken_profile_build(input, NULL, &err) : NULL;
    bool ok =
        profile && taken_profile_visit(profile, &find, &err) && taken_profile_visit(profile, &print, &err);

    const struct taken_warning *warning;
    for (size_t i = 0; input && (warning = taken_input_warning(input, i)); i++)
        fprintf(stderr, "warning: %s\n", warning->message);
    if (!ok)
        fprintf(stderr, "%s\n", err.message);
    taken_profile_free(profile);
    taken_input_close(input);
    return !ok;
}
