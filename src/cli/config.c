/* Defaults for options, from perf's configuration and from taken's own. */
#include "cli.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 4096 };

struct reading {
    const struct command *command;
    const struct listed_option *listed;
    struct setting *settings;
    size_t count;
    bool is_perfs;
    const char *path;
    FILE *stream;
    unsigned line;
    bool within_line; /* a setting follows its section on the same line */
};

static void warn(const struct reading *reading, unsigned line, const char *problem)
{
    char message[1024];
    snprintf(message, sizeof message, "%.700s:%u: %s", reading->path, line, problem);
    cli_print_warning(&(struct taken_warning){ "configuration", message, "", 1, false });
}

/* Without its indentation, which inih would take for the continuation of a value, and with = after a bare
 * name, which means true. A section and a setting on one line are given as two. */
static char *read_line(char *line, int capacity, void *context)
{
    struct reading *reading = context;
    int used = 0, next;
    bool after_section = false;
    reading->line += !reading->within_line;
    while ((next = getc(reading->stream)) != EOF && next != '\n' && next != '\r') {
        if (after_section && isalpha(next))
            break;
        after_section = next == ']' ? used && *line == '[' && !memchr(line, ']', (size_t)used)
                                    : after_section && isblank(next);
        if (used < capacity - (int)sizeof "=true" && (used || !isblank(next)))
            line[used++] = (char)next;
    }
    reading->within_line = isalpha(next);
    if (reading->within_line)
        ungetc(next, reading->stream);
    if (next == '\r' && (next = getc(reading->stream)) != '\n')
        ungetc(next, reading->stream);
    line[used] = '\0';
    if (used && !strpbrk(line, "=:[#;") && (unsigned char)*line < 0x80)
        memcpy(line + used, "=true", sizeof "=true");
    return used || next != EOF ? line : NULL;
}

static bool same_name(const char *written, const char *name)
{
    for (; *written && *name; written++, name++)
        if (strncasecmp(written, name, 1) != 0 && !(strchr("-_", *written) && strchr("-_", *name)))
            return false;
    return *written == *name;
}

static char *unquoted(const char *value)
{
    if (*value == '"' || *value == '\'')
        return cli_allocated(strndup(value + 1, strcspn(value + 1, (char[]){ *value, '\0' })));
    size_t size = strcspn(value, "#;");
    while (size && (value[size - 1] == ' ' || value[size - 1] == '\t'))
        size--;
    return cli_allocated(strndup(value, size));
}

/* perf hands a list of words to objdump, such as "intel,addr64". Returns the last that is a choice, or NULL.
 */
static const char *choice_among(char *words, const char *const *choices)
{
    const char *chosen = NULL;
    for (const char *word; (word = strsep(&words, ", "));)
        for (size_t i = 0; choices[i]; i++)
            if (strcasecmp(word, choices[i]) == 0)
                chosen = choices[i];
    return chosen;
}

static void remember(struct reading *reading, size_t index, const char *written)
{
    struct setting *setting = &reading->settings[index];
    const char *const *choices = reading->listed[index].option.choices;
    char *value = unquoted(written);
    if (reading->is_perfs && choices) {
        const char *chosen = choice_among(value, choices);
        free(value);
        if (!chosen) {
            warn(reading, reading->line, "taken has no use for this value, so the line is ignored");
            return;
        }
        value = cli_allocated(strdup(chosen));
    }
    free(setting->value);
    setting->value = value;
    snprintf(setting->origin, sizeof setting->origin, "%.200s:%u", reading->path, reading->line);
}

static int take_setting(void *context, const char *written_section, const char *name, const char *value)
{
    struct reading *reading = context;
    char section[64] = "", key[128];
    sscanf(written_section, " %63s", section);
    snprintf(key, sizeof key, "%s.%s", section, name);
    bool is_own_section = same_name(section, reading->command->name);
    for (size_t i = 0; i < reading->count; i++) {
        const struct cli_option *option = &reading->listed[i].option;
        bool by_name = !reading->is_perfs && (is_own_section || same_name(section, "all")) &&
                       same_name(name, option->name);
        if (by_name || (option->perf_key && same_name(key, option->perf_key))) {
            remember(reading, i, value);
            return true;
        }
    }
    if (is_own_section && !reading->is_perfs)
        warn(reading, reading->line, "this command has no such option, so the line is ignored");
    return true;
}

static void read_file(struct reading *reading, const char *folder, const char *name)
{
    char path[LONGEST_LINE];
    snprintf(path, sizeof path, "%s%s", folder ? folder : "", name);
    reading->stream = folder ? fopen(path, "re") : NULL;
    if (!reading->stream)
        return;
    reading->path = path;
    reading->line = 0;
    int first = getc(reading->stream), bad_line = 0;
    if (first == 0xff || first == 0xfe)
        warn(reading, 1, "the file is UTF-16, so it is ignored; save it as UTF-8");
    else if (first != EOF && ungetc(first, reading->stream) != EOF)
        bad_line = ini_parse_stream(read_line, reading, take_setting, reading);
    if (bad_line > 0)
        warn(reading, (unsigned)bad_line, "expected [SECTION] or NAME = VALUE, so the line is ignored");
    fclose(reading->stream);
    reading->path = NULL;
}

static const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

void read_settings(const struct command *command, const struct listed_option *listed, size_t count,
                   struct setting *settings)
{
    struct reading reading = { command, listed, settings, count, .is_perfs = true };
    const char *home = environment("HOME");
    ini_max_line = LONGEST_LINE;
    if (environment("PERF_CONFIG")) {
        read_file(&reading, environment("PERF_CONFIG"), "");
    } else {
        read_file(&reading, environment("PERF_CONFIG_NOSYSTEM") ? NULL : "/etc", "/perfconfig");
        read_file(&reading, environment("PERF_CONFIG_NOGLOBAL") ? NULL : home, "/.perfconfig");
    }
    reading.is_perfs = false;
    if (environment("XDG_CONFIG_HOME"))
        read_file(&reading, environment("XDG_CONFIG_HOME"), "/taken/config");
    else
        read_file(&reading, home, "/.config/taken/config");
}
