#include "view/page/page.h"

#include "base/error.h"
#include "base/output.h"
#include "recording/perf_file.h"
#include "view/diagnosis.h"
#include "view/mem.h"
#include "view/wording.h"

#include <sys/stat.h>

enum { FUNCTIONS_BUDGET = 3 << 20, LONGEST_NAME = 300, MEMORY_ROWS = 50 };

int64_t page_function_at(struct page *page, uint32_t image, uint64_t address)
{
    if (!image_was_wanted(program_image(page->annotation.annotator.input->program, image)))
        return NO_FUNCTION;
    struct routine routine = annotator_routine(&page->annotation.annotator, image, address);
    const uint64_t *rank =
        map_find(&page->rank_of, image, routine.is_function ? routine.address : UINT64_MAX);
    return rank ? (int64_t)*rank - 1 : NO_FUNCTION;
}

void page_omit(struct page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = arena_vprintf(&page->text, format, arguments);
    va_end(arguments);
    page->out_of_memory |= !text || !vec_push(&page->omissions, text);
}

void page_write_name(struct writer *writer, const char *name)
{
    char cut[LONGEST_NAME + sizeof "…"];
    bool is_long = name && strnlen(name, LONGEST_NAME + 1) > LONGEST_NAME;
    if (is_long)
        snprintf(cut, sizeof cut, "%.*s…", LONGEST_NAME, name);
    write_json(writer, is_long ? cut : name);
}

void write_next_number(struct writer *writer, uint64_t number)
{
    write_char(writer, ',');
    write_decimal(writer, number);
}

void write_next_index(struct writer *writer, int64_t index)
{
    write_char(writer, ',');
    write_signed(writer, index);
}

static void write_sums(struct page *page, const struct breakdown_sums *sums)
{
    enum profile_measure measure = page->annotation.annotator.measure;
    write_decimal(&page->writer, breakdown_heat(sums, measure));
    write_next_number(&page->writer, measure == MEASURE_INSTRUCTIONS ? sums->instructions : sums->samples);
    write_next_number(&page->writer, sums->cycles);
}

static void write_about(struct page *page)
{
    const struct annotator *annotator = &page->annotation.annotator;
    const struct taken_profile *profile = annotator->profile;
    struct writer *writer = &page->writer;
    write_string(writer, "\"origin\":");
    write_json(writer, profile_origin(profile, &page->text));
    write_format(writer, ",\"measure\":\"%s\",\"syntax\":\"%s\",\"exact\":%d,\"hasCalls\":%d,\"cycles\":",
                 measure_name(annotator->measure),
                 page->annotation.options.syntax == TAKEN_SYNTAX_INTEL ? "intel" : "att",
                 profile_is_exact(profile), page->annotation.functions.has_calls);
    write_json(writer, profile->counts.has_cycles ? cycles_name(profile) : NULL);
    write_string(writer, ",\"total\":[");
    write_sums(page, &page->annotation.functions.total);
    write_string(writer, "],\n\"binaries\":{");
    vec_each(part, &annotator->counts->parts) {
        write_format(writer, "%s\"%u\":", part == annotator->counts->parts.items ? "" : ",", part->image);
        page_write_name(writer, image_path(program_image(annotator->input->program, part->image)));
    }
    write_string(writer, "},\n");
}

/* Each is [name, binary, heat, count, cycles, calls]. */
static void write_functions(struct page *page)
{
    const struct annotation *annotation = &page->annotation;
    struct writer *writer = &page->writer;
    uint64_t end = writer_position(writer) + FUNCTIONS_BUDGET;
    write_string(writer, "\"functions\":[");
    while (page->function_count < annotation->functions.rows.count && writer_position(writer) < end) {
        const struct breakdown_row *row = annotation_row(annotation, page->function_count);
        uint64_t *rank =
            map_at(&page->rank_of, row->image, row->routine.is_function ? row->routine.address : UINT64_MAX);
        page->out_of_memory |= !rank;
        if (!rank)
            break;
        write_string(writer, page->function_count ? ",\n[" : "[");
        *rank = ++page->function_count;
        page_write_name(writer, routine_name(&row->routine,
                                             program_image(annotation->annotator.input->program, row->image),
                                             &page->text));
        write_format(writer, ",%u,", row->image);
        write_sums(page, &row->sums);
        write_next_number(writer, row->calls);
        write_char(writer, ']');
    }
    write_string(writer, "],\n");
    if (page->function_count < annotation->functions.rows.count)
        page_omit(page, "The table lists the hottest %zu of %zu functions.", page->function_count,
                  annotation->functions.rows.count);
}

static void write_memory(struct page *page)
{
    static const enum taken_mem_table tables[] = {
        TAKEN_MEM_SUMMARY, TAKEN_MEM_INSTRUCTION, TAKEN_MEM_LINE,       TAKEN_MEM_FUNCTION,
        TAKEN_MEM_DATA,    TAKEN_MEM_PAGE,        TAKEN_MEM_CACHE_LINE, TAKEN_MEM_SHARING,
        TAKEN_MEM_LEVEL,   TAKEN_MEM_SOURCE,      TAKEN_MEM_LATENCY,    TAKEN_MEM_HISTOGRAM,
        TAKEN_MEM_BRANCH,  TAKEN_MEM_SVE,         TAKEN_MEM_EVENT,      TAKEN_MEM_OPERATION,
    };
    const struct taken_mem *mem = page->annotation.annotator.mem;
    struct writer *writer = &page->writer;
    write_string(writer, "\"memory\":[");
    for (size_t i = 0; mem && i < LENGTH_OF(tables); i++) {
        struct mem_view view = { mem, .options = { .limit = MEMORY_ROWS, .table = tables[i] } };
        mem_view_fill(&view);
        write_string(writer, i ? ",\n{\"title\":" : "{\"title\":");
        write_json(writer, mem_table_title(tables[i]));
        write_format(writer, ",\"available\":%zu,\"percentages\":", view.available);
        table_write_percent_columns(&view.table, writer);
        write_string(writer, ",\"rows\":");
        table_write(&view.table, TAKEN_FORMAT_JSON, false, writer);
        write_char(writer, '}');
        table_free(&view.table);
    }
    write_string(writer, "],\n");
}

/* Last, so that it holds the warnings that the other parts raised. */
static void write_health(struct page *page)
{
    struct writer *writer = &page->writer;
    write_string(writer, "\"omissions\":[");
    vec_each(omission, &page->omissions) {
        write_string(writer, omission == page->omissions.items ? "" : ",");
        write_json(writer, *omission);
    }
    write_string(writer, "],\n\"health\":");
    struct diagnosis diagnosis;
    if (diagnosis_build(&diagnosis, page->annotation.annotator.profile))
        diagnosis_write_json(&diagnosis, writer);
    else
        page->out_of_memory = true;
    diagnosis_free(&diagnosis);
}

static bool write_page(struct page *page, FILE *stream, struct taken_error *err)
{
    struct writer *writer = &page->writer;
    writer_start(writer, stream);
    write_string(writer, page_before_data);
    write_char(writer, '{');
    write_about(page);
    write_functions(page);
    page_write_calls(page);
    page_write_flame(page);
    write_memory(page);
    page_write_listings(page);
    write_health(page);
    write_char(writer, '}');
    write_string(writer, page_after_data);
    return (!page->out_of_memory || fail_no_memory(err)) && writer_finish(writer, err);
}

/* `--html perf.data` is an easy slip, and would cost the recording. */
static bool spares_recordings(const char *path, struct taken_error *err)
{
    struct mapped_file file;
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !file_map(&file, path, err))
        return true;
    bool is_recording = perf_file_has_magic(&file) ||
                        (file.size >= strlen(STORED_PROFILE_MAGIC) &&
                         memcmp(file.data, STORED_PROFILE_MAGIC, strlen(STORED_PROFILE_MAGIC)) == 0);
    file_unmap(&file);
    return !is_recording || fail_at(err, TAKEN_BAD_OPTION, path, TAKEN_NO_OFFSET,
                                    "is a recording, which the page will not replace");
}

bool taken_page_write(const struct taken_profile *profile, const struct taken_annotate_options *options,
                      const char *path, struct taken_error *err)
{
    struct page page = { 0 };
    struct output output;
    bool ok = annotation_open(&page.annotation, profile, options, err) && spares_recordings(path, err) &&
              output_open(&output, path, err) &&
              output_finish(&output, write_page(&page, output.stream, err), err);
    annotation_close(&page.annotation);
    map_free(&page.rank_of);
    vec_free(&page.omissions);
    arena_free(&page.text);
    return ok;
}
