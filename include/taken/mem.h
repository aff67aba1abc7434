/* Which loads stall, and on what data: the analysis of Arm SPE records. */
#ifndef TAKEN_MEM_H
#define TAKEN_MEM_H

#include <taken/profile.h>

struct taken_mem;

enum taken_operation {
    TAKEN_OPERATION_LOAD = 1 << 0,
    TAKEN_OPERATION_STORE = 1 << 1,
    TAKEN_OPERATION_BRANCH = 1 << 2,
    TAKEN_OPERATION_OTHER = 1 << 3,
};

/* Which records to use. An empty list lets everything through. */
struct taken_mem_options {
    size_t size;
    struct taken_selection selection;
    const char *const *functions; /* names or shell patterns */
    size_t function_count;
    const char *const *binaries; /* likewise, for the path or its last part */
    size_t binary_count;
    const uint64_t *addresses; /* ELF addresses of instructions */
    size_t address_count;
    uint64_t min_latency; /* in cycles */
    uint32_t operations;  /* enum taken_operation; 0: all */
    uint32_t by_offset;   /* gather what TAKEN_MEM_OFFSET needs, in a second pass over the records */
};

/* Sums the input's SPE records. Fails with TAKEN_EMPTY, and the reason, if there are none. Release with
 * taken_mem_free(), before the input. */
TAKEN_API struct taken_mem *taken_mem_build(struct taken_input *input,
                                            const struct taken_mem_options *options, struct taken_error *err);
TAKEN_API void taken_mem_free(struct taken_mem *mem);

enum taken_mem_table {
    TAKEN_MEM_OVERVIEW, /* the top of several tables; as CSV, TAKEN_MEM_INSTRUCTION */
    TAKEN_MEM_SUMMARY,  /* counts, losses, and the filters that the recording was made with */
    TAKEN_MEM_INSTRUCTION,
    TAKEN_MEM_LINE,
    TAKEN_MEM_FUNCTION,
    TAKEN_MEM_DATA, /* static variables, and regions for the rest */
    TAKEN_MEM_PAGE,
    TAKEN_MEM_CACHE_LINE,
    TAKEN_MEM_SHARING, /* cache lines that several CPUs write */
    TAKEN_MEM_OFFSET,  /* who reads and writes each offset of those lines */
    TAKEN_MEM_LEVEL,   /* miss rates */
    TAKEN_MEM_SOURCE,
    TAKEN_MEM_LATENCY, /* percentiles */
    TAKEN_MEM_HISTOGRAM,
    TAKEN_MEM_BRANCH, /* mispredicted branches */
    TAKEN_MEM_SVE,
    TAKEN_MEM_EVENT,
    TAKEN_MEM_OPERATION,
};

/* For the tables of code and of data. */
enum taken_mem_order {
    TAKEN_MEM_ORDER_LATENCY,
    TAKEN_MEM_ORDER_RECORDS,
    TAKEN_MEM_ORDER_MEAN,
    TAKEN_MEM_ORDER_L1,
    TAKEN_MEM_ORDER_LLC,
    TAKEN_MEM_ORDER_TLB,
};

struct taken_mem_print_options {
    size_t size;
    uint64_t limit;     /* of rows in a ranked table; 0: all, or ten in the overview */
    uint64_t page_size; /* a power of two, at least 64; 0: 4096 */
    enum taken_mem_table table;
    enum taken_mem_order order;
    enum taken_format format;
    uint32_t colour;
};

TAKEN_API bool taken_mem_print(const struct taken_mem *mem, const struct taken_mem_print_options *options,
                               FILE *stream, struct taken_error *err);

enum taken_spe_field {
    TAKEN_SPE_PC = 1 << 0,
    TAKEN_SPE_TARGET = 1 << 1,
    TAKEN_SPE_VIRTUAL_ADDRESS = 1 << 2,
    TAKEN_SPE_PHYSICAL_ADDRESS = 1 << 3,
    TAKEN_SPE_PREVIOUS_TARGET = 1 << 4,
    TAKEN_SPE_TOTAL_LATENCY = 1 << 5,
    TAKEN_SPE_ISSUE_LATENCY = 1 << 6,
    TAKEN_SPE_TRANSLATION_LATENCY = 1 << 7,
    TAKEN_SPE_CONTEXT_EL1 = 1 << 8, /* with either, `tid` is from the record unless no such thread is known */
    TAKEN_SPE_CONTEXT_EL2 = 1 << 9,
    TAKEN_SPE_OPERATION = 1 << 10,
    TAKEN_SPE_EVENTS = 1 << 11,
    TAKEN_SPE_DATA_SOURCE = 1 << 12,
    TAKEN_SPE_TIMESTAMP = 1 << 13,
};

/* Addresses are run-time ones, without tags. An absent field is 0, and an unknown ID -1. */
struct taken_spe_record {
    uint64_t time_ns, timestamp;
    uint64_t pc, target, previous_target, virtual_address, physical_address;
    uint64_t events, data_source; /* as the architecture and the core number them */
    int32_t cpu, pid, tid;
    uint16_t present; /* enum taken_spe_field */
    uint16_t total_latency, issue_latency, translation_latency;
    uint8_t operation; /* enum taken_operation */
    uint8_t operation_payload, exception_level, non_secure;
};

/* Gets `count` records that lie `stride` bytes apart, as later versions may add fields. False stops the
 * visit. */
typedef bool taken_spe_records_fn(void *context, const struct taken_spe_record *records, size_t count,
                                  size_t stride);

/* Gives the records in batches, in the order of time. Fails with TAKEN_STOPPED if `visit` asks to stop. */
TAKEN_API bool taken_mem_visit_records(struct taken_input *input, const struct taken_mem_options *options,
                                       taken_spe_records_fn *visit, void *context, struct taken_error *err);

/* Writes one row for each record, in the order of time, with every field. Text is CSV. */
TAKEN_API bool taken_mem_print_records(struct taken_input *input, const struct taken_mem_options *options,
                                       enum taken_format format, FILE *stream, struct taken_error *err);

#endif
