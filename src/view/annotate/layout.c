#include "view/annotate/layout.h"

#include "view/wording.h"

#include <inttypes.h>

enum { LEAST_MNEMONIC_WIDTH = 6, MOST_MNEMONIC_WIDTH = 12, REMARK_COLUMN = 40, BYTES_WIDTH = 24 };

struct page {
    struct annotation *annotation;
    struct listing *listing;
    struct writer *writer;
    bool has_labels, has_notes, colour;
    uint64_t label_base;
    size_t figure_width, count_width, label_width, mnemonic_width;
    struct source_frame frames[DEEPEST_SHOWN_INLINING]; /* of the instruction before */
    size_t depth;
};

const char *mark_arrow(enum mark mark)
{
    static const char *const arrows[] = {
        [MARK_NONE] = "", [MARK_DOWN] = "↓", [MARK_UP] = "↑", [MARK_CALL] = "→", [MARK_RETURN] = "←",
    };
    return arrows[mark];
}

double layout_percent(const struct annotation *annotation, const struct listing *listing,
                      const struct listed_instruction *line)
{
    enum profile_measure measure = annotation->annotator.measure;
    bool global = annotation->options.figure == TAKEN_FIGURE_GLOBAL_PERCENT;
    uint64_t whole = breakdown_heat(global ? &annotation->functions.total : &listing->sums, measure);
    return whole ? 100 * (double)listing_heat(line, measure) / (double)whole : 0;
}

static uint64_t count_of(const struct page *page, const struct listed_instruction *line)
{
    return page->annotation->annotator.measure == MEASURE_INSTRUCTIONS ? line->count.executions
                                                                       : line->count.samples;
}

static const char *count_heading(const struct page *page)
{
    enum profile_measure measure = page->annotation->annotator.measure;
    return measure == MEASURE_INSTRUCTIONS ? "Executions"
           : measure == MEASURE_RECORDS    ? "Records"
                                           : "Samples";
}

static void measure(struct page *page)
{
    const struct listing *listing = page->listing;
    char digits[LONGEST_NUMBER];
    uint64_t most = 0, end = 0;
    page->mnemonic_width = LEAST_MNEMONIC_WIDTH;
    vec_each(line, &listing->lines) {
        size_t width = page->has_labels ? strlen(line->text.mnemonic) : 0;
        page->mnemonic_width = MAX(page->mnemonic_width, MIN(width, MOST_MNEMONIC_WIDTH));
        most = MAX(most, count_of(page, line));
        end = line->count.address;
    }
    page->label_base = page->has_labels && listing->routine.is_function ? listing->routine.address : 0;
    page->label_width = format_hex(digits, end - page->label_base) + (page->has_labels ? 1 : 3);
    page->figure_width = page->has_labels ? 6 : 8;
    if (page->annotation->options.figure == TAKEN_FIGURE_COUNT)
        page->figure_width = MAX(page->figure_width, format_decimal(digits, most));
    if (page->has_notes)
        page->count_width = 2 + MAX(strlen(count_heading(page)), format_grouped(digits, most));
}

static void start_colour(const struct page *page, const char *colour)
{
    write_string(page->writer, page->colour ? colour : "");
}

static void end_line(const struct page *page)
{
    write_string(page->writer, page->colour ? COLOUR_OFF "\n" : "\n");
}

/* Starts a line that is no instruction. */
static void write_margin(const struct page *page)
{
    write_spaces(page->writer, (ptrdiff_t)(page->figure_width + page->count_width));
    if (page->has_labels)
        write_spaces(page->writer, (ptrdiff_t)page->label_width + 3);
    else
        write_string(page->writer, " : ");
}

static void write_total(const struct page *page, const struct breakdown_sums *sums)
{
    enum profile_measure measure = page->annotation->annotator.measure;
    write_grouped(page->writer, measure == MEASURE_INSTRUCTIONS ? sums->instructions : sums->samples);
    write_format(page->writer, " %s", measure_name(measure));
}

static const char *event_name(const struct page *page)
{
    const struct annotator *annotator = &page->annotation->annotator;
    if (annotator->measure == MEASURE_SAMPLES && annotator->profile->event)
        return annotator->profile->event;
    return measure_name(annotator->measure);
}

static void write_perf_summary(const struct page *page)
{
    const struct annotation *annotation = page->annotation;
    enum profile_measure measure = annotation->annotator.measure;
    const struct breakdown_sums *sums =
        page->has_labels ? &annotation->functions.total : &page->listing->sums;
    uint64_t count = measure == MEASURE_INSTRUCTIONS ? sums->instructions : sums->samples;
    const char *scope = annotation->options.figure == TAKEN_FIGURE_GLOBAL_PERCENT ? "global" : "local";
    struct writer *writer = page->writer;
    if (page->has_labels) {
        write_format(writer, "Samples: %" PRIu64 " of event '", count);
        write_terminal(writer, event_name(page));
        write_format(writer, "', Event count (approx.): %" PRIu64 ", [percent: %s period]\n",
                     breakdown_heat(sums, measure), scope);
        return;
    }
    write_format(writer, "%*s |\tSource code & Disassembly of ",
                 (int)(page->figure_width + page->count_width), "Percent");
    write_terminal(writer, basename(image_path(page->listing->image)));
    write_string(writer, " for ");
    write_terminal(writer, event_name(page));
    write_format(writer, " (%" PRIu64 " samples, percent: %s period)\n", count, scope);
    write_string(writer,
                 "--------------------------------------------------------------------------------\n");
}

static void write_title(const struct page *page)
{
    const struct annotation *annotation = page->annotation;
    struct writer *writer = page->writer;
    start_colour(page, COLOUR_BOLD);
    write_terminal(writer, page->listing->name);
    write_string(writer, "() ");
    write_terminal(writer, image_path(page->listing->image));
    end_line(page);
    if (page->has_notes) {
        uint64_t whole = breakdown_heat(&annotation->functions.total, annotation->annotator.measure);
        write_total(page, &page->listing->sums);
        write_string(writer, ", ");
        write_hundredths(writer,
                         100 * (double)breakdown_heat(&page->listing->sums, annotation->annotator.measure) /
                             (double)MAX(whole, 1));
        write_string(writer, "% of the profile, from ");
        write_terminal(writer, profile_origin(annotation->annotator.profile, &page->listing->text));
        write_string(writer, "\n\n");
    }
    write_string(writer, annotation->options.figure == TAKEN_FIGURE_COUNT ? "Samples" : "Percent");
    if (page->has_notes)
        write_right(writer, count_heading(page), strlen(count_heading(page)),
                    page->figure_width + page->count_width - strlen("Percent"));
    write_char(writer, '\n');
}

static void write_heading(const struct page *page)
{
    const struct listing *listing = page->listing;
    if (!page->has_labels || !page->has_notes)
        write_perf_summary(page);
    if (page->has_labels)
        write_title(page);
    write_margin(page);
    write_format(page->writer, "%016" PRIx64 " <",
                 listing->lines.count ? listing->lines.items[0].count.address : 0);
    write_terminal(page->writer, listing->name);
    write_string(page->writer, listing->only_executed ? ">: only the instructions that ran\n" : ">:\n");
}

static bool same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

static bool same_place(const struct source_frame *a, const struct source_frame *b)
{
    return a->line == b->line && same_text(a->file, b->file);
}

static bool same_inlining(const struct page *page, const struct source_frame *frames, size_t depth)
{
    for (size_t i = 0; depth == page->depth && i < depth; i++)
        if (!same_text(frames[i].function, page->frames[i].function) ||
            (i && !same_place(&frames[i], &page->frames[i])))
            return false;
    return depth == page->depth;
}

static void write_place(const struct page *page, const char *file, uint32_t line)
{
    write_terminal(page->writer, file);
    write_char(page->writer, ':');
    write_decimal(page->writer, line);
}

static void write_inlining(const struct page *page, const struct source_frame *frames, size_t depth)
{
    write_margin(page);
    start_colour(page, COLOUR_DIM);
    for (size_t i = 0; i < depth; i++) {
        write_string(page->writer, i ? " inlined in " : "");
        write_terminal(page->writer,
                       frames[i].function ? demangle(frames[i].function, false, &page->listing->text) : "?");
        write_string(page->writer, "()");
        if (i && frames[i].file) {
            write_string(page->writer, " at ");
            write_place(page, basename(frames[i].file), frames[i].line);
        }
    }
    write_char(page->writer, ':');
    end_line(page);
}

static void write_source_line(const struct page *page, const struct source_frame *frame)
{
    const struct source_file *file =
        sources_find(&page->annotation->annotator.sources, page->listing->image, frame->file);
    const char *text = file ? source_line(file, frame->line, &page->listing->text) : NULL;
    write_margin(page);
    start_colour(page, "\033[36m");
    write_place(page, text ? basename(frame->file) : frame->file, frame->line);
    if (file && file->state == SOURCE_NEWER)
        write_format(page->writer, " (%s)", source_remark(file));
    if (text && text[strspn(text, " ")]) {
        write_string(page->writer, "  ");
        write_terminal(page->writer, text + strspn(text, " "));
    }
    end_line(page);
}

static void write_source(struct page *page, uint64_t address)
{
    struct source_frame frames[DEEPEST_SHOWN_INLINING];
    size_t depth = image_source(page->listing->image, address, frames, LENGTH_OF(frames));
    if (!depth)
        return;
    bool moved = !same_inlining(page, frames, depth);
    if (moved && (depth > 1 || page->depth))
        write_inlining(page, frames, depth);
    if (frames[0].file && frames[0].line && (moved || !same_place(&frames[0], &page->frames[0])))
        write_source_line(page, &frames[0]);
    memcpy(page->frames, frames, depth * sizeof *frames);
    page->depth = depth;
}

static void write_figures(const struct page *page, const struct listed_instruction *line)
{
    char digits[LONGEST_NUMBER];
    uint64_t count = count_of(page, line);
    double percent = layout_percent(page->annotation, page->listing, line);
    size_t size = page->annotation->options.figure == TAKEN_FIGURE_COUNT ? format_decimal(digits, count)
                                                                         : format_hundredths(digits, percent);
    start_colour(page, heat_colour(percent));
    write_right(page->writer, digits, count || !page->has_labels ? size : 0, page->figure_width);
    write_right(page->writer, digits, count && page->has_notes ? format_grouped(digits, count) : 0,
                page->count_width);
    start_colour(page, COLOUR_OFF);
}

static void write_label(const struct page *page, const struct listed_instruction *line)
{
    char digits[LONGEST_NUMBER];
    bool shown = !page->has_labels || line->is_target || page->listing->only_executed;
    size_t size = shown ? format_hex(digits, line->count.address - page->label_base) : 0;
    const char *arrow = page->has_labels ? mark_arrow(listing_mark(line)) : "";
    write_string(page->writer, page->has_labels ? " " : " :");
    write_right(page->writer, digits, size, page->label_width);
    write_string(page->writer, shown ? ": " : "  ");
    write_string(page->writer, *arrow ? arrow : " ");
    write_string(page->writer, page->has_labels ? " " : "");
}

static void write_encoding(const struct page *page, const struct listed_instruction *line)
{
    size_t size, length = line->decoded.length;
    const uint8_t *bytes = image_code(page->listing->image, line->count.address, &size);
    for (size_t i = 0; i < MIN(size, length); i++)
        write_format(page->writer, "%02x ", bytes[i]);
    write_spaces(page->writer, BYTES_WIDTH - 3 * (ptrdiff_t)MIN(size, length));
}

static const char *place_of(const struct page *page, uint64_t address)
{
    return annotator_place(&page->annotation->annotator, image_index(page->listing->image), address,
                           &page->listing->text);
}

/* Returns the width of what it wrote. */
static size_t write_operands(const struct page *page, const struct listed_instruction *line)
{
    struct writer *writer = page->writer;
    const struct instruction_text *text = &line->text;
    if (!instruction_has_target(&line->decoded)) {
        write_string(writer, text->operands);
        return strlen(text->operands);
    }
    bool is_label = page->has_labels && line->target_line != NO_LINE;
    const char *place = is_label ? NULL : place_of(page, line->decoded.target);
    char digits[LONGEST_NUMBER];
    size_t size = place && page->has_labels
                      ? 0
                      : format_hex(digits, line->decoded.target - (is_label ? page->label_base : 0));
    write_bytes(writer, text->operands, text->target_at);
    write_bytes(writer, digits, size);
    if (place) {
        write_string(writer, size ? " <" : "");
        write_terminal(writer, place);
        write_string(writer, size ? ">" : "");
    }
    return text->target_at + size + (place ? terminal_width(place) + (size ? 3 : 0) : 0);
}

static void write_remarks(const struct page *page, const struct listed_instruction *line, size_t column)
{
    size_t written = 0;
    if (line->text.has_reference) {
        const char *place = place_of(page, line->text.reference);
        write_spaces(page->writer, MAX(REMARK_COLUMN - (ptrdiff_t)column, 2));
        write_format(page->writer, "# %" PRIx64 "%s", line->text.reference, place ? " <" : "");
        write_terminal(page->writer, place ? place : "");
        write_string(page->writer, place ? ">" : "");
        written++;
    }
    for (const struct note *note = line->notes; note && page->has_notes; note = note->next) {
        if (note->kind != NOTE_REMARK)
            continue;
        write_spaces(page->writer, written ? 0 : MAX(REMARK_COLUMN - (ptrdiff_t)column, 2));
        write_string(page->writer, written++ ? "; " : "# ");
        write_terminal(page->writer, note->text);
    }
}

static void write_notes(const struct page *page, const struct listed_instruction *line, enum note_kind kind)
{
    for (const struct note *note = line->notes; note && page->has_notes; note = note->next) {
        if (note->kind != kind)
            continue;
        write_margin(page);
        start_colour(page, "\033[33m");
        write_string(page->writer, kind == NOTE_TARGET ? "    # " : "# ");
        write_terminal(page->writer, note->text);
        end_line(page);
    }
}

static void write_instruction(const struct page *page, const struct listed_instruction *line)
{
    write_figures(page, line);
    write_label(page, line);
    if (page->annotation->options.flags & TAKEN_ANNOTATE_BYTES)
        write_encoding(page, line);
    size_t column = strlen(line->text.mnemonic);
    write_bytes(page->writer, line->text.mnemonic, column);
    if (*line->text.operands) {
        size_t start = MAX(column, page->mnemonic_width) + 1;
        write_spaces(page->writer, (ptrdiff_t)(start - column));
        column = start + write_operands(page, line);
    }
    write_remarks(page, line, column);
    write_char(page->writer, '\n');
}

void layout_write(struct annotation *annotation, struct listing *listing, struct writer *writer)
{
    uint64_t flags = annotation->options.flags;
    struct page page = {
        .annotation = annotation,
        .listing = listing,
        .writer = writer,
        .has_labels = annotation->options.layout == TAKEN_LAYOUT_STDIO2,
        .has_notes = !(flags & TAKEN_ANNOTATE_PLAIN),
        .colour = flags & TAKEN_ANNOTATE_COLOUR,
    };
    measure(&page);
    write_heading(&page);
    vec_each(line, &listing->lines) {
        write_notes(&page, line, NOTE_LOOP);
        if (!(flags & TAKEN_ANNOTATE_NO_SOURCE))
            write_source(&page, line->count.address);
        write_instruction(&page, line);
        write_notes(&page, line, NOTE_TARGET);
    }
}
