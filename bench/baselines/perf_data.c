#include "perf_data.h"

#include "base/cursor.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { RECORD_MMAP2 = 10, RECORD_AUXTRACE = 71, RECORD_HEADER_SIZE = 8, DATA_SECTION_AT = 40 };

const uint8_t *map_file(const char *path, size_t *size)
{
    struct stat status;
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0 || fstat(descriptor, &status))
        err(EXIT_FAILURE, "%s", path);
    *size = (size_t)status.st_size;
    const uint8_t *bytes = mmap(NULL, *size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED)
        err(EXIT_FAILURE, "%s", path);
    close(descriptor);
    return bytes;
}

static void add_mapping(struct perf_data *recording, struct cursor body)
{
    enum { IDS_SIZE = 8, INODE_AND_FLAGS_SIZE = 32 };
    if (recording->mapping_count == MOST_MAPPINGS)
        errx(EXIT_FAILURE, "more than %d mappings", MOST_MAPPINGS);
    struct code_mapping mapping;
    cursor_take(&body, IDS_SIZE);
    mapping.start = cursor_u64(&body);
    mapping.size = cursor_u64(&body);
    mapping.file_offset = cursor_u64(&body);
    cursor_take(&body, INODE_AND_FLAGS_SIZE);
    mapping.path = cursor_string(&body);
    if (mapping.path[0] == '/' && mapping.path[1] != '/')
        recording->mappings[recording->mapping_count++] = mapping;
}

static void read_record(struct perf_data *recording, struct cursor *records)
{
    uint32_t type = cursor_u32(records);
    cursor_u16(records);
    struct cursor body = cursor_split(records, (uint64_t)cursor_u16(records) - RECORD_HEADER_SIZE);
    if (type == RECORD_MMAP2 && body.data)
        add_mapping(recording, body);
    if (type == RECORD_AUXTRACE) {
        struct cursor payload = cursor_split(records, cursor_u64(&body));
        if (payload.size)
            memcpy(recording->trace + recording->trace_size, payload.data, payload.size);
        recording->trace_size += payload.size;
    }
}

void read_perf_data(int argc, char **argv, struct perf_data *recording)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "give one perf.data");
    size_t size;
    const uint8_t *bytes = map_file(argv[1], &size);
    struct cursor file = cursor_over(bytes, size, 0), header = file;
    cursor_take(&header, DATA_SECTION_AT);
    cursor_take(&file, cursor_u64(&header));
    struct cursor records = cursor_split(&file, cursor_u64(&header));
    *recording = (struct perf_data){ .trace = malloc(size) };
    if (!recording->trace)
        errx(EXIT_FAILURE, "out of memory");
    while (cursor_left(&records) && !records.overrun)
        read_record(recording, &records);
    if (records.overrun)
        errx(EXIT_FAILURE, "%s is damaged", argv[1]);
}

double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}
