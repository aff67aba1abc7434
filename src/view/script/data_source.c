/* A sample's perf_mem_data_src, in the words of perf script. */
#include "view/script/text.h"

#include <inttypes.h>

struct words {
    char text[384];
    size_t size;
    bool any; /* in the present group */
};

static void add(struct words *words, const char *text)
{
    words->size = (size_t)(stpcpy(words->text + words->size, text) - words->text);
}

static void start_group(struct words *words, const char *label)
{
    add(words, label);
    words->any = false;
}

static void add_alternative(struct words *words, const char *name)
{
    add(words, words->any ? " or " : "");
    add(words, name);
    words->any = true;
}

/* A name is NULL for a bit that is shown otherwise. */
static void add_alternatives(struct words *words, uint64_t bits, const char *const *names, size_t count)
{
    for (size_t bit = 0; bit < count; bit++)
        if (bits >> bit & 1 && names[bit])
            add_alternative(words, names[bit]);
}

static void end_group(struct words *words, bool hit, bool miss)
{
    add(words, words->any ? "" : "N/A");
    add(words, hit ? " hit" : "");
    add(words, miss ? " miss" : "");
}

static void add_level(struct words *words, union perf_mem_data_src source)
{
    static const char *const levels[] = { "N/A",
                                          NULL,
                                          NULL,
                                          "L1",
                                          "LFB",
                                          "L2",
                                          "L3",
                                          "Local RAM",
                                          "Remote RAM (1 hop)",
                                          "Remote RAM (2 hops)",
                                          "Remote Cache (1 hop)",
                                          "Remote Cache (2 hops)",
                                          "I/O",
                                          "Uncached" };
    static const char *const numbered[] = { NULL, "L1",  "L2",  "L3",        "L4",  "L5",  "L6",   "L7",
                                            "L8", "CXL", "I/O", "Any cache", "LFB", "RAM", "PMEM", "N/A" };
    static const char *const hops[] = {
        "", "core, same node ", "node, same socket ", "socket, same board ", "board ", "", "", ""
    };
    start_group(words, source.mem_remote ? "|LVL Remote " : "|LVL ");
    add(words, hops[source.mem_hops]);
    add_alternatives(words, source.mem_hops ? 0 : source.mem_lvl, levels, LENGTH_OF(levels));
    if (source.mem_lvl_num)
        add_alternative(words, numbered[source.mem_lvl_num]);
    words->any |= source.mem_remote;
    end_group(words, source.mem_lvl & PERF_MEM_LVL_HIT, source.mem_lvl & PERF_MEM_LVL_MISS);
}

static void describe(struct words *words, union perf_mem_data_src source)
{
    static const char *const operations[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };
    static const char *const snoops[] = { "N/A", "None", "Hit", "Miss", "HitM", "Fwd", "Peer" };
    static const char *const tlbs[] = { "N/A", NULL, NULL, "L1", "L2", "Walker", "Fault" };
    add(words, "|OP ");
    add(words, source.mem_op ? operations[__builtin_ctz(source.mem_op)] : "No");
    add_level(words, source);
    start_group(words, "|SNP ");
    add_alternatives(words, source.mem_snoop | (uint64_t)source.mem_snoopx << 5, snoops, LENGTH_OF(snoops));
    end_group(words, false, false);
    start_group(words, "|TLB ");
    add_alternatives(words, source.mem_dtlb, tlbs, LENGTH_OF(tlbs));
    end_group(words, source.mem_dtlb & PERF_MEM_TLB_HIT, source.mem_dtlb & PERF_MEM_TLB_MISS);
    add(words, source.mem_lock & PERF_MEM_LOCK_NA ? "|LCK N/A" : source.mem_lock ? "|LCK Yes" : "|LCK No");
    bool blocked = source.mem_blk && !(source.mem_blk & PERF_MEM_BLK_NA);
    add(words, blocked ? "|BLK " : "|BLK  N/A");
    add(words, blocked && source.mem_blk & PERF_MEM_BLK_DATA ? " Data" : "");
    add(words, blocked && source.mem_blk & PERF_MEM_BLK_ADDR ? " Addr" : "");
}

/* The column is as wide as its widest entry so far. */
void write_data_source(struct text_printer *printer, uint64_t value)
{
    struct words words = { .size = 0 };
    describe(&words, (union perf_mem_data_src){ .val = value });
    printer->data_source_width = MAX(printer->data_source_width, words.size);
    write_format(printer->writer, "%16" PRIx64 " %-*s", value, (int)printer->data_source_width, words.text);
}
