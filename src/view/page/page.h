/* The HTML page: fixed sources from web/, with the profile in their midst as one JSON object. Each part has a
 * budget, so the page stays small enough to mail; what does not fit is named in `omissions`. */
#pragma once

#include "view/annotate/choice.h"
#include "view/table.h"

#define NO_FUNCTION (-1)

struct page {
    struct annotation annotation;
    size_t function_count; /* the hottest ones, which the page numbers by rank */
    struct map rank_of;    /* by image and address; plus one */
    VEC(const char *) omissions;
    struct arena text;
    bool out_of_memory;
    struct writer writer;
};

/* Made from web/ when taken is built. */
extern const char page_before_data[], page_after_data[];

/* The rank of the function that holds an address, or NO_FUNCTION. */
int64_t page_function_at(struct page *page, uint32_t image, uint64_t address);
void page_omit(struct page *page, const char *format, ...) PRINTF_LIKE(2);
/* A JSON string, cut short if it is very long. */
void page_write_name(struct writer *writer, const char *name);
/* A comma and a number. */
void write_next_number(struct writer *writer, uint64_t number);
void write_next_index(struct writer *writer, int64_t index);

/* Each writes members of the object, with a comma after each. */
void page_write_calls(struct page *page);
void page_write_flame(struct page *page);
void page_write_listings(struct page *page);
