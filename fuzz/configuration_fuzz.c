/* Configuration files: any text gives settings that say where they came from, or warnings. */
#include "fuzz.h"

#include "cli/cli.h"

#include <stdlib.h>
#include <string.h>

void cli_print_warning(const struct taken_warning *warning)
{
    fuzz_require(*warning->message);
}

void *cli_allocated(void *pointer)
{
    fuzz_require(pointer);
    return pointer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const styles[] = { "att", "intel", NULL };
    static const struct listed_option listed[] = {
        { .option = { "disassembler-style", .choices = styles, .perf_key = "annotate.disassembler_style" } },
        { .option = { "no-source", .perf_key = "annotate.hide_src_code" } },
    };
    struct setting settings[2] = { 0 };
    setenv("PERF_CONFIG", fuzz_file(0, data, size), true);
    setenv("XDG_CONFIG_HOME", "/dev/null", true);
    read_settings(&(struct command){ .name = "annotate" }, listed, 2, settings);
    const char *style = settings[0].value;
    fuzz_require(!style || strcmp(style, "att") == 0 || strcmp(style, "intel") == 0);
    for (size_t i = 0; i < 2; i++) {
        fuzz_require(!settings[i].value || (*settings[i].origin && !strpbrk(settings[i].value, "\r\n")));
        free(settings[i].value);
    }
    return 0;
}
