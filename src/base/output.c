#include "base/output.h"

#include "base/error.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FILES "/proc/self/fd"

static FILE *create_nameless(const char *path)
{
    char *copy = access(OPEN_FILES, X_OK) == 0 ? strdup(path) : NULL;
    int descriptor = copy ? open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666) : -1;
    free(copy);
    FILE *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+b");
    if (descriptor >= 0 && !stream)
        close(descriptor);
    return stream;
}

static bool give_temporary_name(const struct output *output)
{
    char open_file[64];
    snprintf(open_file, sizeof open_file, OPEN_FILES "/%d", fileno(output->stream));
    return linkat(AT_FDCWD, open_file, AT_FDCWD, output->temporary_path, AT_SYMLINK_FOLLOW) == 0;
}

static FILE *create_beside(struct output *output)
{
    static atomic_uint serial;
    if (asprintf(&output->temporary_path, "%s.%d-%u.partial", output->path, getpid(), serial++) < 0) {
        output->temporary_path = NULL;
        return NULL;
    }
    FILE *stream = create_nameless(output->path);
    output->nameless = stream != NULL;
    return stream ? stream : fopen(output->temporary_path, "w+bxe");
}

static void release(struct output *output)
{
    free(output->path);
    free(output->temporary_path);
    *output = (struct output){ 0 };
}

bool output_open(struct output *output, const char *path, struct taken_error *err)
{
    struct stat status;
    bool standard = strcmp(path, "-") == 0;
    bool exists = !standard && stat(path, &status) == 0;
    bool replaces = exists && S_ISREG(status.st_mode);

    /* Resolved, so that the rename replaces a link's target and not the link. */
    *output = (struct output){ .path = replaces ? realpath(path, NULL) : strdup(path) };
    if (output->path)
        output->stream = standard ? stdout : exists && !replaces ? fopen(path, "wbe") : create_beside(output);
    if (!output->stream) {
        error_set_errno(err, path, "create it");
        release(output);
        return false;
    }
    if (replaces)
        fchmod(fileno(output->stream), status.st_mode & 0777);
    return true;
}

bool output_finish(struct output *output, bool complete, struct taken_error *err)
{
    bool ok = complete && stream_check(output->stream, output->path, err);
    if (ok && output->nameless && !give_temporary_name(output))
        ok = fail_errno(err, output->path, "create it");
    if (output->stream != stdout && fclose(output->stream) != 0 && ok)
        ok = fail_errno(err, output->path, "write it");
    if (output->temporary_path && ok && rename(output->temporary_path, output->path) != 0)
        ok = fail_errno(err, output->path, "replace it");
    if (output->temporary_path && !ok)
        unlink(output->temporary_path);
    release(output);
    return ok;
}

bool stream_check(FILE *stream, const char *name, struct taken_error *err)
{
    if (fflush(stream) != 0 || ferror(stream))
        return fail_errno(err, stream == stdout ? "standard output" : name, "write it");
    return true;
}
