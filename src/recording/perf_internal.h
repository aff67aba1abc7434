/* The steps of opening a perf.data, which only this layer needs. */
#pragma once

#include "recording/perf_file.h"

enum record_state { RECORD_WHOLE, RECORD_PAYLOAD_CUT, RECORD_CUT, RECORD_DAMAGED };

/* Reads the record at the cursor, which moves only for the first two states. */
enum record_state perf_record_read(struct cursor *records, struct perf_record *record);
/* Drops what lies between *released and `position` from resident memory, once that is worth a system call. */
void release_behind(const uint8_t *data, size_t position, size_t *released);

/* Warns of the first cut that is found. */
void perf_file_note_cut(struct perf_file *file, const char *path, uint64_t size, const char *consequence,
                        struct warnings *warnings);
/* Finds the usable end of a part and unpacks it. `rest` is left at the records that follow damage, if any. */
bool perf_part_prepare(struct perf_file *file, struct perf_part *part, struct cursor *rest,
                       struct warnings *warnings, struct taken_error *err);

/* These are false when memory is out. */
bool perf_events_add(struct perf_file *file, struct cursor attr, struct cursor ids);
/* Takes what a record says about events: pipes and simpleperf describe theirs among the data. */
bool perf_events_read_record(struct perf_file *file, const struct perf_record *record);
bool perf_events_name(struct perf_file *file);
