/* Shell completion, from the tables that options are parsed by. Where it offers nothing, the shell offers
 * files. */
#include "cli.h"

static void print_choices(const struct command *command, const struct cli_option *option)
{
    printf("    '%s --%s'", command->name, option->name);
    if (option->letter)
        printf(" | '%s -%c'", command->name, option->letter);
    fputs(") offers='", stdout);
    for (const char *const *choice = option->choices; *choice; choice++)
        printf(" %s", *choice);
    puts("' ;;");
}

static void print_cases(const struct command *command)
{
    struct listed_option listed[MOST_OPTIONS];
    size_t count = list_options(command, listed);
    for (size_t i = 0; i < count; i++) {
        if (listed[i].option.choices)
            print_choices(command, &listed[i].option);
    }
    printf("    '%s '*) [[ $word == -* ]] && offers='--help", command->name);
    for (size_t i = 0; i < count; i++) {
        if (listed[i].option.help)
            printf(" --%s", listed[i].option.name);
    }
    puts("' ;;");
}

void print_completion(void)
{
    fputs("_taken()\n{\n"
          "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} offers=\n"
          "    local subject=${COMP_WORDS[1]}\n"
          "    [[ $word == '=' ]] && word=\n"
          "    [[ $before == '=' ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    ((COMP_CWORD == 1)) && subject=help before=help\n"
          "    case \"$subject $before\" in\n"
          "    'help help') offers='",
          stdout);
    for (const struct command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
    puts("' ;;");
    for (const struct command *const *command = commands; *command; command++)
        print_cases(*command);
    puts("    esac\n"
         "    COMPREPLY=($(compgen -W \"$offers\" -- \"$word\"))\n"
         "}\n"
         "complete -o default -F _taken taken");
}
