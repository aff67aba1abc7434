/* The trace sources of a cs_etm perf.data, as Linux perf and simpleperf describe them. */
#pragma once

#include "recording/perf_file.h"

/* `words` is the body of AUXTRACE_INFO after its type. */
bool coresight_info_read(struct recording *recording, struct cursor words, struct taken_error *err);

/* A kernel that assigns trace IDs as it goes names them in AUX_OUTPUT_HW_ID records. `ids` gathers those by
 * CPU, to be applied once all records are read. False when memory is out. */
bool coresight_note_trace_id(const struct recording *recording, const struct perf_record *record,
                             struct map *ids);
void coresight_apply_trace_ids(struct recording *recording, const struct map *ids);
