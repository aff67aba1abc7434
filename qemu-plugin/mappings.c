/* Logs code as it is mapped, as the kernel does for perf. QEMU maps the guest's files into its own address
 * space, so the host's list of mappings names them. */
#include "process.h"
#include "qemu.h"
#include "thread.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { GUEST_PAGE = 4096 };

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
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps) {
        process_report_failure();
        return;
    }
    char line[PATH_MAX + 128];
    while (fgets(line, sizeof line, maps)) {
        struct host_mapping host = parse_host_mapping(line);
        if (host.end <= start || end <= host.start)
            continue;
        if (clip) {
            host.file_offset += MAX(start, host.start) - host.start;
            host.start = MAX(start, host.start);
            host.end = MIN(end, host.end);
        }
        if (!*process.path)
            snprintf(process.path, sizeof process.path, "%s", host.path);
        add(thread, &host);
    }
    fclose(maps);
}

static uint64_t page_end(uint64_t address)
{
    return (address + GUEST_PAGE - 1) / GUEST_PAGE * GUEST_PAGE;
}

void mappings_start(struct thread *thread, uint64_t entry)
{
    add_range(thread, qemu_plugin_start_code() / GUEST_PAGE * GUEST_PAGE, page_end(qemu_plugin_end_code()),
              true);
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
