#include "record/qemu.h"

#include "base/error.h"
#include "base/file.h"
#include "record/child.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The oldest plugin interface that each release accepts. */
static const struct {
    long release; /* 100 * major + minor */
    int interface_version;
} interfaces[] = { { 701, 1 }, { 900, 2 }, { 1101, 7 } };

#ifdef __aarch64__
static const bool host_is_arm = true;
#else
static const bool host_is_arm = false;
#endif

/* From "qemu-x86_64 version 7.2.22 (...)"; 0 if it says something else. */
static long parse_release(const char *banner)
{
    const char *version = strstr(banner, "version ");
    char *end;
    long major = version ? strtol(version + strlen("version "), &end, 10) : 0;
    return major > 0 && major < 1000 && *end == '.' ? 100 * major + strtol(end + 1, NULL, 10) % 100 : 0;
}

static bool ask_interface(struct session *session, struct taken_error *err)
{
    char banner[128] = "";
    int output = file_temporary(err), status;
    if (output < 0)
        return false;
    pid_t child = child_start((char *[]){ session->qemu, "-version", NULL }, environ, output, err);
    bool ran = child && child_wait(child, &status, err);
    long release = ran && pread(output, banner, sizeof banner - 1, 0) > 0 ? parse_release(banner) : 0;
    close(output);
    for (size_t i = 0; i < LENGTH_OF(interfaces) && interfaces[i].release <= release; i++)
        session->interface_version = interfaces[i].interface_version;
    return ran && (session->interface_version ||
                   fail_at(err, TAKEN_UNSUPPORTED, session->qemu, TAKEN_NO_OFFSET, "not QEMU 7.1 or later"));
}

static bool find_qemu(struct session *session, const char *given, struct taken_error *err)
{
    char path[PATH_MAX], here[PATH_MAX] = "";
    const char *name = given ? given : session->encoding.arm ? "qemu-aarch64" : "qemu-x86_64";
    if (!program_find(path, name))
        return fail_with(
            err, TAKEN_NOT_FOUND,
            "emulation needs %s, which is not on PATH; install it (Debian: qemu-user), or give --qemu", name);
    /* The program may change folder before an exec. */
    if (*path != '/' && !getcwd(here, sizeof here))
        return fail_errno(err, path, "find it");
    if (snprintf(session->qemu, PATH_MAX, "%s%s%s", here, *here ? "/" : "", path) >= PATH_MAX)
        return fail_at(err, TAKEN_LIMIT, path, TAKEN_NO_OFFSET, "the path is too long");
    return ask_interface(session, err);
}

/* Beside a file of the build tree, or where the installed tree keeps it, seen from the command or the
 * library. */
static bool find_plugin_near(char plugin[PATH_MAX], const char *file, const char *name)
{
    static const char *const places[] = { ".", "taken", TAKEN_PLUGINS_FROM_COMMAND };
    char resolved[PATH_MAX], path[2 * PATH_MAX];
    if (!realpath(file, resolved))
        return false;
    const char *folder = dirname(resolved);
    for (size_t i = 0; i < LENGTH_OF(places); i++) {
        snprintf(path, sizeof path, "%s/%s/%s", folder, places[i], name);
        if (realpath(path, plugin))
            return true;
    }
    return false;
}

static bool find_plugin(char plugin[PATH_MAX], const char *name, struct taken_error *err)
{
    Dl_info library;
    return find_plugin_near(plugin, "/proc/self/exe", name) ||
           (dladdr(interfaces, &library) && strchr(library.dli_fname, '/') &&
            find_plugin_near(plugin, library.dli_fname, name)) ||
           fail_with(err, TAKEN_NOT_FOUND, "the QEMU plugin %s is neither beside taken nor in %s from it",
                     name, TAKEN_PLUGINS_FROM_COMMAND);
}

static bool find_sysroot(struct session *session, const char *given, struct taken_error *err)
{
    const char *cross = session->encoding.arm ? "/usr/aarch64-linux-gnu" : "/usr/x86_64-linux-gnu";
    if (given)
        return realpath(given, session->sysroot) || fail_errno(err, given, "use it as the sysroot");
    if (session->encoding.arm != host_is_arm && !getenv("QEMU_LD_PREFIX"))
        snprintf(session->sysroot, PATH_MAX, "%s", cross);
    return true;
}

bool qemu_locate(struct session *session, const struct taken_record_options *options, const char *plugin_name,
                 struct taken_error *err)
{
    return find_qemu(session, options->qemu, err) && find_plugin(session->plugin, plugin_name, err) &&
           find_sysroot(session, options->sysroot, err);
}
