/* The manual pages, in roff, from the tables that help is printed from. */
#include "cli.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

static void put_text(FILE *page, const char *text, size_t size)
{
    fputs("\\&", page); /* keeps a leading dot from being a request */
    for (size_t i = 0; i < size && text[i]; i++) {
        const char *escape = text[i] == '-'    ? "\\-"
                             : text[i] == '\\' ? "\\e"
                             : text[i] == '\'' ? "\\(aq"
                                               : NULL;
        if (escape)
            fputs(escape, page);
        else
            fputc(text[i], page);
    }
}

static void put(FILE *page, const char *before, const char *text, const char *after)
{
    fputs(before, page);
    put_text(page, text, SIZE_MAX);
    fputs(after, page);
}

static void put_description(FILE *page, const char *text)
{
    fputs(".SH DESCRIPTION\n", page);
    for (bool first = true; *text; first = false) {
        size_t size = strcspn(text, "\n");
        bool verbatim = *text == ' ';
        fputs(verbatim ? ".nf\n" : size && !first ? ".PP\n" : "", page);
        put_text(page, text, size);
        fputs(verbatim ? "\n.fi\n" : "\n", page);
        text += size + (text[size] == '\n');
    }
}

static void put_option(FILE *page, const struct cli_option *option)
{
    fputs(".TP\n", page);
    if (option->letter)
        fprintf(page, "\\fB\\-%c\\fR, ", option->letter);
    put(page, "\\fB\\-\\-", option->name, option->flag ? "\\fR" : option->implied ? "\\fR[=" : "\\fR ");
    if (option->value_name)
        put(page, "\\fI", option->value_name, "\\fR");
    for (size_t i = 0; !option->value_name && option->choices && option->choices[i]; i++)
        put(page, i ? "|\\:" : "", option->choices[i], "");
    put(page, option->implied ? "]\n" : "\n", option->help, "\n");
}

static void put_command(FILE *page, const struct command *command)
{
    put(page, "taken\\-", command->name, " \\- ");
    put(page, "", command->summary, "\n.SH SYNOPSIS\n");
    put(page, "\\fBtaken ", command->name, "\\fR [OPTION...] ");
    put(page, "", command->operands, "\n");
    put_description(page, command->description ? command->description : command->summary);
    struct listed_option listed[MOST_OPTIONS];
    size_t count = list_options(command, listed);
    for (size_t i = 0; i < count; i++) {
        if (i == 0)
            fputs(".SH OPTIONS\n", page);
        else if (strcmp(listed[i].title, listed[i - 1].title) != 0)
            put(page, ".SS ", listed[i].title, "\n");
        if (listed[i].option.help)
            put_option(page, &listed[i].option);
    }
    fputs(".SH SEE ALSO\n.BR taken (1)\n", page);
}

static void put_overview(FILE *page)
{
    fputs("taken \\- what a CPU really executed, and why it was slow\n"
          ".SH SYNOPSIS\n\\fBtaken\\fR COMMAND [OPTION...] [FILE]\n",
          page);
    put_description(page, purpose);
    fputs(".SH COMMANDS\n", page);
    for (const struct command *const *command = commands; *command; command++) {
        put(page, ".TP\n.BR taken\\-", (*command)->name, " (1)\n");
        put(page, "", (*command)->summary, "\n");
    }
    fputs(".SH EXIT STATUS\n", page);
    for (size_t status = 0; exit_meanings[status]; status++) {
        fprintf(page, ".TP\n%zu\n", status);
        put(page, "", exit_meanings[status], "\n");
    }
    fputs(".SH SEE ALSO\n.BR taken\\-fleet (1),\n.BR perf (1)\n"
          ".PP\nThe pages in share/doc/taken, under the same prefix as this one, describe each job.\n",
          page);
}

/* Of the whole program if `command` is NULL. */
static bool write_page(const char *folder, const struct command *command, struct taken_error *err)
{
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "taken%s%s", command ? "-" : "", command ? command->name : "");
    snprintf(path, sizeof path, "%s/%s.1", folder, name);
    FILE *page = fopen(path, "w");
    if (page) {
        fprintf(page, ".TH %s 1 \"\" \"taken %s\"\n.ad l\n.nh\n.SH NAME\n", name, taken_version());
        if (command)
            put_command(page, command);
        else
            put_overview(page);
    }
    if (page && fclose(page) == 0)
        return true;
    err->cause = TAKEN_IO;
    snprintf(err->message, sizeof err->message, "%.900s: cannot write it: %s", path, strerror(errno));
    return false;
}

int write_manual(const char *folder)
{
    struct taken_error err;
    bool ok = write_page(folder, NULL, &err);
    for (const struct command *const *command = commands; ok && *command; command++)
        ok = write_page(folder, *command, &err);
    return cli_finish(NULL, ok, &err);
}
