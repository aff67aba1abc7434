/* Logs code as it is mapped, as the kernel does for perf. QEMU maps the guest's files into its own address
 * space, so the host's list of mappings names them. */
#include "process.h"
#include "thread.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUEST_PAGE = 4096, LONGEST_LINE = PATH_MAX + 128 };

struct host_mapping {
    uint64_t start, end, file_offset; /* as guest addresses */
    const char *path;                 /* empty for anonymous memory */
};

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static struct host_mapping parse_host_mapping(char *line)
{
    struct host_mapping mapping;
    line[strcspn(line, "\n")] = '\0';
    mapping.start = strtoull(line, &line, 16) - process.guest_base;
    mapping.end = strtoull(line + 1, &line, 16) - process.guest_base;
    mapping.file_offset = strtoull(line + strlen(" rwxp"), &line, 16);
    mapping.path = strchrnul(line, '/');
    if (strcmp(mapping.path, "/dev/zero (deleted)") == 0)
        mapping.path = "";
    return mapping;
}

static FILE *open_host_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        process_report_failure();
    return maps;
}

/* Returns whether other code was there. */
static bool mark_overlaps(uint64_t start, uint64_t end)
{
    bool found = false;
    vec_each(known, &process.mappings) {
        if (known->start < end && start < known->end)
            known->stale = found = true;
    }
    return found;
}

static void forget_covered(uint64_t start, uint64_t end)
{
    size_t kept = 0;
    vec_each(known, &process.mappings) {
        if (known->start < start || end < known->end)
            process.mappings.items[kept++] = *known;
    }
    process.mappings.count = kept;
}

static void add(struct thread *thread, const struct host_mapping *host)
{
    struct code_mapping mapping = { .start = host->start,
                                    .end = host->end,
                                    .id = process.session->mapping_count++,
                                    .origin = *host->path ? ORIGIN_FILE : ORIGIN_ANONYMOUS };
    pthread_mutex_lock(&process.lock);
    bool replaces = mark_overlaps(host->start, host->end);
    forget_covered(host->start, host->end);
    if (!vec_push(&process.mappings, mapping))
        process_report_failure();
    uint64_t time = threads_date_mapping(thread, replaces);
    pthread_mutex_unlock(&process.lock);
    process_log((struct event){ .kind = EVENT_MAP,
                                .time = time,
                                .map = { host->start, host->end, host->file_offset, mapping.id, replaces,
                                         code_file_build_id(host->path) } },
                host->path);
}

/* Adds what the host has mapped in a range: just that part if `clip`, else each mapping whole. */
static void add_range(struct thread *thread, uint64_t start, uint64_t end, bool clip)
{
    FILE *maps = open_host_mappings();
    if (!maps)
        return;
    for (char line[LONGEST_LINE]; fgets(line, sizeof line, maps);) {
        struct host_mapping host = parse_host_mapping(line);
        if (host.end <= start || end <= host.start)
            continue;
        if (clip) {
            host.file_offset += MAX(start, host.start) - host.start;
            host.start = MAX(start, host.start);
            host.end = MIN(end, host.end);
        }
        add(thread, &host);
    }
    fclose(maps);
}

static uint64_t page_start(uint64_t address)
{
    return address / GUEST_PAGE * GUEST_PAGE;
}

static uint64_t page_end(uint64_t address)
{
    return page_start(address + GUEST_PAGE - 1);
}

/* As the host's list of mappings spells it, even if the file has no name. */
static void name_program(const char *program)
{
    char link[64];
    int descriptor = open(program, O_PATH | O_CLOEXEC);
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (readlink(link, process.path, sizeof process.path - 1) < 0)
        process_report_failure();
    close(descriptor);
}

/* The lowest address at which the program is mapped, or 0. */
static uint64_t program_base(void)
{
    uint64_t base = 0;
    FILE *maps = open_host_mappings();
    if (!maps)
        return 0;
    for (char line[LONGEST_LINE]; !base && fgets(line, sizeof line, maps);) {
        struct host_mapping host = parse_host_mapping(line);
        if (strcmp(host.path, process.path) == 0)
            base = host.start;
    }
    fclose(maps);
    return base;
}

/* qemu_plugin_start_code() would say where it is, but QEMU 10.0 is built without that function. */
static void add_program(struct thread *thread, const char *program)
{
    struct code_file file = { .path = program, .build_id = code_file_build_id(program) };
    name_program(program);
    if (!code_file_read(&file))
        process_report_failure();
    uint64_t base = program_base(), bias = base - page_start(file.lowest_vaddr);
    if (base && file.segments.count) {
        const struct code_segment *first = file.segments.items, *last = vec_last(&file.segments);
        add_range(thread, page_start(bias + first->vaddr), page_end(bias + last->vaddr + last->size), true);
    }
    vec_free(&file.segments);
}

void mappings_start(struct thread *thread, uint64_t entry)
{
    add_program(thread, process.program);
    if (mappings_find(entry).origin == ORIGIN_HIDDEN)
        add_range(thread, entry, entry + 1, false);
}

void mappings_map(struct thread *thread, uint64_t start, uint64_t size, uint64_t protection)
{
    pthread_mutex_lock(&process.lock);
    mark_overlaps(start, page_end(start + size));
    pthread_mutex_unlock(&process.lock);
    mappings_protect(thread, start, size, protection);
}

void mappings_protect(struct thread *thread, uint64_t start, uint64_t size, uint64_t protection)
{
    if (!(protection & (PROT_EXEC | PROT_WRITE)))
        return;
    struct code_mapping known = mappings_find(start);
    if (protection & PROT_EXEC && (known.stale || known.end < start + size)) {
        add_range(thread, start, page_end(start + size), true);
        known = mappings_find(start);
    }
    if (protection & PROT_WRITE && known.origin == ORIGIN_FILE && !known.stale)
        process_log((struct event){ .kind = EVENT_CODE_WRITABLE, .map.id = known.id }, "");
}

struct code_mapping mappings_find(uint64_t address)
{
    struct code_mapping found = { .origin = ORIGIN_HIDDEN };
    pthread_mutex_lock(&process.lock);
    vec_each(known, &process.mappings) {
        if (known->start <= address && address < known->end)
            found = *known;
    }
    pthread_mutex_unlock(&process.lock);
    return found;
}
