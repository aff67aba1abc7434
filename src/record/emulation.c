#include "record/emulation.h"

#include "base/error.h"
#include "record/assemble.h"
#include "record/child.h"
#include "record/qemu.h"
#include "record/true_counts.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PT_SYNC_BYTES = 16384,
    ETM_SYNC_BYTES = 4096,
    INTERRUPT_CYCLES = 1250000,
    MOST_CPUS = 1024,
};

static const uint64_t first_cycle = 1ULL << 32, longest_period = 1ULL << 40;

static bool check_options(const struct taken_record_options *options, struct taken_error *err)
{
    const struct option_use hardware[] = {
        { "--pid", options->pid },
        { "--snapshot", options->snapshot },
        { "--kernel", options->kernel },
        { "--filter", options->filter },
        { "--buffer-size", options->buffer_mib },
        { 0 },
    };
    if (strcmp(options->output, "-") == 0)
        return fail_with(err, TAKEN_BAD_OPTION, "standard output belongs to the program: give -o a file");
    if (options->counts && strcmp(options->counts, options->output) == 0)
        return fail_with(err, TAKEN_BAD_OPTION, "--counts and -o name the same file");
    if (options->cpus > MOST_CPUS)
        return fail_with(err, TAKEN_LIMIT, "--cpus is at most %d", MOST_CPUS);
    if (options->cpus > 1 && options->timeless)
        return fail_with(err, TAKEN_BAD_OPTION, "--cpus needs time to tell threads apart, so not --timeless");
    return refuse_options(hardware, "needs trace hardware, and cannot be emulated", err);
}

static bool check_machine(const struct taken_record_options *options, bool arm, struct taken_error *err)
{
    const struct option_use other_machine[] = {
        { "--cycles", arm && options->cycles },
        { "--no-return-compression", arm && options->no_return_compression },
        { "--cpus", arm && options->cpus > 1 },
        { "--unformatted", !arm && options->unformatted },
        { 0 },
    };
    return refuse_options(other_machine,
                          arm ? "is emulated only for x86-64 programs" : "is only for AArch64 programs", err);
}

static bool find_program(struct launch *launch, const char *const *command, struct taken_error *err)
{
    char path[PATH_MAX];
    if (!program_find(path, command[0]))
        return fail_at(err, TAKEN_NOT_FOUND, command[0], TAKEN_NO_OFFSET, "no such command on PATH");
    launch_resolve(launch, path, command);
    if (launch->kind == PROGRAM_UNUSABLE)
        return fail_errno(err, launch->path, "run it");
    if (launch->kind == PROGRAM_PRIVILEGED)
        return fail_at(err, TAKEN_UNSUPPORTED, launch->path, TAKEN_NO_OFFSET,
                       "it changes user or group when it starts, which cannot be emulated");
    return launch->kind != PROGRAM_OTHER ||
           fail_at(err, TAKEN_UNSUPPORTED, launch->path, TAKEN_NO_OFFSET,
                   "neither an x86-64 nor an AArch64 program, nor a script that starts with #!");
}

static bool create_folder(char folder[PATH_MAX], struct taken_error *err)
{
    const char *given = getenv("TMPDIR"), *parent = given && *given ? given : P_tmpdir;
    char resolved[PATH_MAX];
    if (!realpath(parent, resolved) || snprintf(folder, PATH_MAX, "%s/taken-XXXXXX", resolved) >= PATH_MAX ||
        !mkdtemp(folder))
        return fail_errno(err, parent, "create a temporary folder there");
    return true;
}

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    int descriptor = dirfd(folder);
    for (const struct dirent *entry; descriptor >= 0 && (entry = readdir(folder));)
        unlinkat(descriptor, entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

static struct session *share_session(const struct session *settings, struct taken_error *err)
{
    char path[PATH_MAX + 16];
    size_t size = session_size(settings->counts);
    void *session = MAP_FAILED;
    snprintf(path, sizeof path, SESSION_FILE, settings->folder);
    int descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor >= 0 && write(descriptor, settings, sizeof *settings) == sizeof *settings &&
        ftruncate(descriptor, (off_t)size) == 0)
        session = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (session == MAP_FAILED) {
        error_set_errno(err, path, "create it");
        remove_folder(settings->folder);
    }
    if (descriptor >= 0)
        close(descriptor);
    return session == MAP_FAILED ? NULL : session;
}

static bool create_session(struct emulation *emulation, const struct taken_record_options *options,
                           struct taken_error *err)
{
    bool arm = emulation->launch.kind == PROGRAM_AARCH64;
    uint64_t usual_sync_bytes = arm ? ETM_SYNC_BYTES : PT_SYNC_BYTES;
    struct session settings = {
        .version = SESSION_VERSION,
        .encoding = { arm, !options->timeless, options->cycles, !options->no_return_compression },
        .counts = options->counts,
        .migrates = options->cpus > 1,
        .sync_bytes = MIN(options->sync_bytes ? options->sync_bytes : usual_sync_bytes, longest_period),
        .interrupt_cycles =
            MIN(options->interrupt_cycles ? options->interrupt_cycles : INTERRUPT_CYCLES, longest_period),
        .clock = first_cycle,
    };
    return check_machine(options, arm, err) && qemu_locate(&settings, options, emulation->plugin_name, err) &&
           create_folder(settings.folder, err) && (emulation->session = share_session(&settings, err));
}

bool emulation_prepare_with(struct taken_recorder *recorder, const char *plugin_name, struct taken_error *err)
{
    const struct taken_record_options *options = &recorder->options;
    struct emulation *emulation = recorder->emulation = calloc(1, sizeof *emulation);
    if (!emulation)
        return fail_no_memory(err);
    emulation->plugin_name = plugin_name;
    if (!check_options(options, err) || !find_program(&emulation->launch, options->command, err) ||
        !perf_writer_open(&emulation->recording, options->output, PERF_FORM_FILE, err) ||
        (options->counts && !output_open(&emulation->counts, options->counts, err)) ||
        !create_session(emulation, options, err))
        return false;
    if (!launch_prepare(&emulation->launch, emulation->session, options->command[0],
                        (const char *const *)environ))
        return fail_no_memory(err);
    emulation->description = describe_trace(emulation->session, options);
    words_add_all(&recorder->command, (const char *const *)emulation->launch.command.list.items);
    recorder->environment = emulation->launch.environment.list.items;
    return true;
}

bool emulation_prepare(struct taken_recorder *recorder, struct taken_error *err)
{
    return emulation_prepare_with(recorder, PLUGIN_NAME, err);
}

bool emulation_finish(struct taken_recorder *recorder, struct taken_error *err)
{
    struct emulation *emulation = recorder->emulation;
    struct journal journal;
    if (!journal_read(&journal, emulation->session, &recorder->warnings, err))
        return false;
    bool ok = assemble(&emulation->recording, &journal, &emulation->description, err) &&
              (!emulation->counts.stream || (true_counts_write(emulation->counts.stream, &journal, err) &&
                                             output_finish(&emulation->counts, true, err)));
    journal_free(&journal);
    return perf_writer_finish(&emulation->recording, ok, err);
}

void emulation_free(struct emulation *emulation)
{
    if (!emulation)
        return;
    if (emulation->recording.output.stream)
        perf_writer_finish(&emulation->recording, false, NULL);
    if (emulation->counts.stream)
        output_finish(&emulation->counts, false, NULL);
    if (emulation->session) {
        remove_folder(emulation->session->folder);
        munmap(emulation->session, session_size(emulation->session->counts));
    }
    launch_free(&emulation->launch);
    free(emulation);
}
