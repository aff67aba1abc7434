/* Builds a `perf record` command, and explains its failure. */
#include "base/error.h"
#include "record/child.h"
#include "record/recorder.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* perf's default AUX buffer of 128 KiB, or 4 MiB for root, overflows on most programs. */
enum { ROOMY_BUFFER_MIB = 64, SNAPSHOT_BUFFER_MIB = 4, MIB = 1 << 20 };

static const struct pmu {
    const char *device, *title, *event, *terms, *cycle_terms;
} pmus[] = {
    [TAKEN_SOURCE_PT] = { "intel_pt", "Intel PT", "intel_pt", "", "cyc" },
    [TAKEN_SOURCE_CORESIGHT] = { "cs_etm", "CoreSight", "cs_etm", "", "cycacc" },
    [TAKEN_SOURCE_SPE] = { "arm_spe_0", "SPE", "arm_spe", "ts_enable=1,jitter=1", "ts_enable=1,jitter=1" },
};

/* perf takes the places of sysfs and procfs from the same variables. */
static const char *mount_point(const char *variable, const char *usual)
{
    const char *given = getenv(variable);
    return given ? given : usual;
}

static void device_path(char path[PATH_MAX], const struct pmu *pmu, const char *file)
{
    snprintf(path, PATH_MAX, "%s/bus/event_source/devices/%s/%s", mount_point("SYSFS_PATH", "/sys"),
             pmu->device, file);
}

static long read_number(const char *path, long otherwise)
{
    char text[32];
    FILE *file = fopen(path, "re");
    if (!file)
        return otherwise;
    long number = fgets(text, sizeof text, file) ? strtol(text, NULL, 10) : otherwise;
    fclose(file);
    return number;
}

static long device_number(const struct pmu *pmu, const char *file)
{
    char path[PATH_MAX];
    device_path(path, pmu, file);
    return read_number(path, 0);
}

enum taken_source hardware_detect(void)
{
    enum taken_source source = TAKEN_SOURCE_PT;
    while (source < TAKEN_SOURCE_EMULATOR && !device_number(&pmus[source], "type"))
        source++;
    return source;
}

static bool check_options(const struct taken_record_options *options, struct taken_error *err)
{
    const struct pmu *pmu = &pmus[options->source];
    bool pt = options->source == TAKEN_SOURCE_PT;
    if (!device_number(pmu, "type"))
        return fail_with(err, TAKEN_NOT_FOUND, "this machine has no %s: the kernel lists no %s device",
                         pmu->title, pmu->device);
    const struct option_use emulated[] = {
        { "--qemu", options->qemu },
        { "--sysroot", options->sysroot },
        { "--counts", options->counts },
        { "--sync", options->sync_bytes },
        { "--interrupts", options->interrupt_cycles },
        { "--cpus", options->cpus },
        { "--timeless", options->timeless },
        { "--unformatted", options->unformatted },
        { 0 },
    };
    const struct option_use lacking[] = {
        { "--cycles", options->cycles && pt && !device_number(pmu, "caps/psb_cyc") },
        { "--no-return-compression", options->no_return_compression && !pt },
        { "--filter", options->filter && !device_number(pmu, "nr_addr_filters") },
        { 0 },
    };
    if (options->buffer_mib & (options->buffer_mib - 1))
        return fail_with(err, TAKEN_BAD_OPTION, "--buffer-size must be a power of two");
    return refuse_options(emulated, "needs --emulate", err) &&
           refuse_options(lacking, "is not something this CPU's trace unit can do", err);
}

/* perf locks one buffer for each CPU. 0 leaves the size to perf. */
static uint64_t choose_buffer_mib(const struct taken_record_options *options)
{
    if (options->buffer_mib)
        return options->buffer_mib;
    uint64_t size = options->snapshot ? SNAPSHOT_BUFFER_MIB : ROOMY_BUFFER_MIB;
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct rlimit lockable;
    if (geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &lockable) == 0) {
        while (size * MIB * cpus > lockable.rlim_cur)
            size /= 2;
    }
    return size;
}

static void add_event(struct words *command, const struct taken_record_options *options)
{
    const struct pmu *pmu = &pmus[options->source];
    const char *terms = options->cycles ? pmu->cycle_terms : pmu->terms;
    const char *returns = !options->no_return_compression ? "" : *terms ? ",noretcomp" : "noretcomp";
    words_add(command, "-e");
    words_add(command, "%s/%s%s/%s", pmu->event, terms, returns, options->kernel ? "" : "u");
    if (options->filter)
        words_add_all(command, (const char *[]){ "--filter", options->filter, NULL });
}

static void build_command(struct words *command, const char *perf, const struct taken_record_options *options)
{
    uint64_t buffer_mib = choose_buffer_mib(options);
    words_add_all(command, (const char *[]){ perf, "record", "-o", options->output, NULL });
    add_event(command, options);
    if (buffer_mib)
        words_add(command, "-m,%" PRIu64 "M", buffer_mib);
    if (options->snapshot)
        words_add(command, "--snapshot=e");
    /* A running kernel is patched, so a trace needs a copy of it. */
    if (options->kernel && options->source != TAKEN_SOURCE_SPE)
        words_add(command, "--kcore");
    if (options->pid)
        words_add(command, "--pid=%d", options->pid);
    if (options->command)
        words_add(command, "--");
    words_add_all(command, options->command);
}

/* With --kcore the output is a folder. */
static struct stat output_status(const char *output)
{
    char inside[PATH_MAX];
    struct stat status;
    snprintf(inside, sizeof inside, "%s/data", output);
    return stat(inside, &status) == 0 || stat(output, &status) == 0 ? status : (struct stat){ 0 };
}

bool hardware_prepare(struct taken_recorder *recorder, struct taken_error *err)
{
    char perf[PATH_MAX];
    if (!check_options(&recorder->options, err))
        return false;
    if (!program_find(perf, "perf"))
        return fail_with(
            err, TAKEN_NOT_FOUND,
            "recording with %s needs perf, which is not on PATH; install it (Debian: linux-perf), or "
            "use --emulate",
            pmus[recorder->options.source].title);
    build_command(&recorder->command, perf, &recorder->options);
    recorder->earlier_output = output_status(recorder->options.output);
    return true;
}

static bool explain_failure(const struct taken_record_options *options, struct taken_error *err)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/sys/kernel/perf_event_paranoid", mount_point("PROC_PATH", "/proc"));
    long needed = options->kernel ? 1 : 2, paranoid = read_number(path, needed);
    if (paranoid > needed)
        return fail_with(
            err, TAKEN_IO,
            "perf recorded nothing. kernel.perf_event_paranoid is %ld, and without CAP_PERFMON this "
            "recording needs %ld or less: run `sudo sysctl kernel.perf_event_paranoid=%ld`, record as "
            "root, or use --emulate",
            paranoid, needed, needed);
    return fail_with(
        err, TAKEN_IO,
        "perf recorded nothing; its own message is above. If it lacked permission: a buffer must fit "
        "`ulimit -l` (see --buffer-size), --pid needs the right to ptrace that process, --kernel needs "
        "root, and a container must allow perf_event_open. --emulate needs no permission");
}

/* perf moves an earlier recording aside and creates the file before it knows that it can record. */
static void restore_output(const char *output, const struct stat *before, const struct stat *after)
{
    char moved[PATH_MAX];
    struct stat status;
    snprintf(moved, sizeof moved, "%s.old", output);
    if (after->st_size == 0 && after->st_ino != before->st_ino)
        unlink(output);
    if (stat(moved, &status) == 0 && status.st_ino == before->st_ino)
        rename(moved, output);
}

/* perf passes on the program's exit status, so only the output shows whether perf itself failed. */
bool hardware_finish(struct taken_recorder *recorder, struct taken_error *err)
{
    const struct stat *before = &recorder->earlier_output, after = output_status(recorder->options.output);
    bool unchanged =
        after.st_ino == before->st_ino && memcmp(&after.st_mtim, &before->st_mtim, sizeof after.st_mtim) == 0;
    bool piped = strcmp(recorder->options.output, "-") == 0 || (after.st_mode && !S_ISREG(after.st_mode));
    if (piped || (after.st_size && !unchanged))
        return true;
    restore_output(recorder->options.output, before, &after);
    return explain_failure(&recorder->options, err);
}
