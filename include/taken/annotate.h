/* Disassembly with what happened on each instruction, as text or as one HTML page. */
#ifndef TAKEN_ANNOTATE_H
#define TAKEN_ANNOTATE_H

#include <taken/profile.h>

enum taken_syntax { TAKEN_SYNTAX_ATT, TAKEN_SYNTAX_INTEL };

enum taken_layout {
    TAKEN_LAYOUT_STDIO2, /* perf's: labels at jump targets and arrows on branches */
    TAKEN_LAYOUT_STDIO,  /* perf's: an address on every line */
};

/* What stands before each instruction. */
enum taken_figure {
    TAKEN_FIGURE_PERCENT,
    TAKEN_FIGURE_COUNT,  /* executions, samples or SPE records */
    TAKEN_FIGURE_PERIOD, /* the events that samples stand for; otherwise the count */
};

enum taken_annotate_flag {
    TAKEN_ANNOTATE_PLAIN = 1 << 0, /* only what perf would show: no executions, loops or other notes */
    TAKEN_ANNOTATE_NO_SOURCE = 1 << 1,
    TAKEN_ANNOTATE_NEWER_SOURCE = 1 << 2,    /* show source even if it is newer than its binary */
    TAKEN_ANNOTATE_BYTES = 1 << 3,           /* show each instruction's encoding */
    TAKEN_ANNOTATE_ONLY_EXECUTED = 1 << 4,   /* leave out instructions without a count */
    TAKEN_ANNOTATE_GLOBAL_PERCENT = 1 << 5,  /* percentages of the profile, not of the function */
    TAKEN_ANNOTATE_PERCENT_OF_HITS = 1 << 6, /* percentages of samples, not of their periods */
    TAKEN_ANNOTATE_FULL_PATHS = 1 << 7,      /* of source files */
};

struct taken_annotate_options {
    size_t size;
    const char *const *functions; /* names or shell patterns; none: the hottest */
    size_t function_count;
    const char *const *binaries; /* likewise, for the path or its last part */
    size_t binary_count;
    const char *source_prefix;    /* a folder to look for source files under */
    uint64_t source_prefix_strip; /* after dropping this many leading folders from their paths */
    uint64_t limit;               /* of functions; 0: all, or for a page as many as fit */
    double least_percent;         /* leave out functions below this */
    const char *core;             /* whose model bounds the hot loops; NULL: the recording's */
    enum taken_syntax syntax;
    enum taken_layout layout;
    enum taken_figure figure;
    enum taken_format format; /* CSV and JSON have a row for each instruction */
    uint32_t flags;           /* enum taken_annotate_flag */
    uint32_t colour;
};

/* Writes the chosen functions, hottest first. Fails with TAKEN_NOT_FOUND, and near names, if none of them
 * ran. */
TAKEN_API bool taken_annotate(const struct taken_profile *profile,
                              const struct taken_annotate_options *options, FILE *stream,
                              struct taken_error *err);

/* Writes one self-contained page to `path`, whole or not at all. The page stays under 20 MB, and says what it
 * leaves out for that. Of the options, layout, figure, format and colour do not apply, nor do flags other
 * than those for source and ONLY_EXECUTED. */
TAKEN_API bool taken_page_write(const struct taken_profile *profile,
                                const struct taken_annotate_options *options, const char *path,
                                struct taken_error *err);

#endif
