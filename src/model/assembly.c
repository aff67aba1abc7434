/* Assembly text goes through a real assembler, because the front end's bounds need the real bytes. Marker
 * comments become labels first, so that they can be found in the object. */
#include "base/error.h"
#include "model/lines.h"
#include "model/object.h"

#include <ctype.h>
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_PATH "/proc/self/fd/1"

enum dialect { DIALECT_ATT, DIALECT_INTEL, DIALECT_ARM, DIALECT_COUNT };

#define GNU_INTEL "-msyntax=intel", "-mnaked-reg"
#define LLVM_X86 "-triple=x86_64-linux", "-filetype=obj"
#define LLVM_ARM "-triple=aarch64-linux", "-mattr=+all", "-filetype=obj"

/* Tried in turn until one takes the text. */
static const char *const assemblers[DIALECT_COUNT][4][8] = {
    [DIALECT_ATT] = { { "x86_64-linux-gnu-as", "-o", OUTPUT_PATH },
                      { "as", "--64", "-o", OUTPUT_PATH },
                      { "llvm-mc-19", LLVM_X86 },
                      { "llvm-mc", LLVM_X86 } },
    [DIALECT_INTEL] = { { "x86_64-linux-gnu-as", GNU_INTEL, "-o", OUTPUT_PATH },
                        { "as", "--64", GNU_INTEL, "-o", OUTPUT_PATH },
                        { "llvm-mc-19", LLVM_X86, "-x86-asm-syntax=intel" },
                        { "llvm-mc", LLVM_X86, "-x86-asm-syntax=intel" } },
    [DIALECT_ARM] = { { "aarch64-linux-gnu-as", "-march=all", "-o", OUTPUT_PATH },
                      { "as", "-EL", "-march=all", "-o", OUTPUT_PATH },
                      { "llvm-mc-19", LLVM_ARM },
                      { "llvm-mc", LLVM_ARM } },
};

/* The complaint of the assembler that got furthest, which is the likeliest to be meant for the text. */
struct complaint {
    size_t line;
    char text[400];
};

static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    return at;
}

static const char *after_word(const char *at, const char *end, const char *word)
{
    size_t length = strlen(word);
    return at && (size_t)(end - at) >= length && strncasecmp(at, word, length) == 0 ? at + length : NULL;
}

/* Where the name of a marker starts, if a marker comment starts at `at`. */
static const char *read_marker(const char *at, const char *end, bool *begins)
{
    const char *comment = *at == '#' ? at + 1 : after_word(at, end, "//");
    if (!comment)
        return NULL;
    comment = skip_blanks(comment, end);
    const char *osaca = after_word(comment, end, "OSACA-");
    const char *kind = osaca ? osaca : after_word(comment, end, "LLVM-MCA-");
    const char *begin = after_word(kind, end, "BEGIN");
    *begins = begin;
    return begin ? begin : after_word(kind, end, "END");
}

static bool copy_line(const struct lines *lines, FILE *source, comment_list *comments, struct arena *arena)
{
    const char *at = lines->text, *end = at + lines->length, *name = NULL;
    struct comment_marker marker = { .line = lines->number };
    while (at < end && !(name = read_marker(at, end, &marker.begins)))
        at++;
    (void)fwrite(lines->text, 1, (size_t)(at - lines->text), source);
    if (!name)
        return fputc('\n', source) != EOF;
    name = skip_blanks(name, end);
    while (end > name && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    marker.name = arena_copy(arena, name, (size_t)(end - name));
    return fprintf(source, "; " COMMENT_LABEL "%zu:\n", comments->count) > 0 && marker.name &&
           vec_push(comments, marker);
}

static bool write_source(int descriptor, struct lines lines, comment_list *comments, struct arena *arena,
                         struct taken_error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *source = open_memstream(&text, &size);
    bool ok = source;
    while (ok && lines_next(&lines))
        ok = copy_line(&lines, source, comments, arena);
    if (source && fclose(source) != 0)
        ok = false;
    ok = (ok || fail_no_memory(err)) && file_write_all(descriptor, text, size, "a temporary file", err);
    free(text);
    return ok;
}

/* `files` become the standard input, output and error. False if it is not installed or fails. */
static bool run_assembler(const char *const *arguments, const int files[3])
{
    posix_spawn_file_actions_t actions;
    pid_t child;
    int status = 0;
    bool ok = posix_spawn_file_actions_init(&actions) == 0;
    for (int i = 0; ok && i < 3; i++)
        ok = lseek(files[i], 0, SEEK_SET) == 0 && (i == 0 || ftruncate(files[i], 0) == 0) &&
             posix_spawn_file_actions_adddup2(&actions, files[i], i) == 0;
    ok = ok && posix_spawnp(&child, arguments[0], &actions, NULL, (char *const *)arguments, environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    while (ok && waitpid(child, &status, 0) < 0)
        ok = errno == EINTR;
    return ok && status == 0;
}

/* Both assemblers write "INPUT:LINE: ... rror: WHAT". */
static void note_complaint(int messages, struct complaint *best)
{
    char text[4096];
    ssize_t size = pread(messages, text, sizeof text - 1, 0);
    text[MAX(size, 0)] = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *colon = strchr(line, ':'), *what = strstr(line, "rror: ");
        size_t number = colon && what ? strtoul(colon + 1, NULL, 10) : 0;
        if (number > best->line) {
            best->line = number;
            (void)snprintf(best->text, sizeof best->text, "%s", what + strlen("rror: "));
        }
        if (number)
            return;
    }
}

static bool read_object(int descriptor, const char *path, struct object *object, struct taken_error *err)
{
    struct mapped_file file;
    if (!file_map_descriptor(&file, descriptor, path, err))
        return false;
    bool ok = object_open(object, file.data, file.size, path, err);
    file_unmap(&file);
    return ok;
}

/* Whether a line has a register such as %rax before any comment. */
static bool has_att_register(struct lines lines)
{
    while (lines_next(&lines))
        for (size_t i = 0; i + 1 < lines.length && lines.text[i] != '#'; i++)
            if (lines.text[i] == '%' && isalpha((unsigned char)lines.text[i + 1]))
                return true;
    return false;
}

/* Either x86 syntax can take text of the other, by reading its registers as symbols: `inc rax`. */
static bool try_assemblers(const struct core *core, bool is_att, const int files[3], const char *path,
                           struct object *object, struct taken_error *err)
{
    const enum dialect dialects[] = { is_att ? DIALECT_ATT : DIALECT_INTEL, DIALECT_ARM };
    struct complaint complaint = { 0 };
    for (const enum dialect *dialect = dialects; dialect < dialects + LENGTH_OF(dialects); dialect++) {
        if (core && (core->isa == ISA_A64) != (*dialect == DIALECT_ARM))
            continue;
        for (size_t i = 0; i < LENGTH_OF(assemblers[0]); i++) {
            if (run_assembler(assemblers[*dialect][i], files))
                return read_object(files[1], path, object, err);
            note_complaint(files[2], &complaint);
        }
    }
    if (complaint.line)
        return fail_with(err, TAKEN_BAD_FORMAT, "%s:%zu: this is not %s assembly: %s", path, complaint.line,
                         core ? isa_title(core->isa) : "x86-64 or AArch64", complaint.text);
    return fail_with(err, TAKEN_NOT_FOUND,
                     "%s: no assembler took it: install binutils for its architecture or LLVM", path);
}

bool object_assemble(struct taken_analysis *analysis, const char *text, size_t size, const char *path,
                     struct object *object, comment_list *comments, struct taken_error *err)
{
    int files[3];
    size_t opened = 0;
    while (opened < LENGTH_OF(files) && (files[opened] = file_temporary(err)) >= 0)
        opened++;
    bool ok =
        opened == LENGTH_OF(files) &&
        write_source(files[0], lines_of(text, size), comments, &analysis->arena, err) &&
        try_assemblers(analysis->core, has_att_register(lines_of(text, size)), files, path, object, err);
    while (opened)
        close(files[--opened]);
    return ok;
}
