/* Debug files and source from the servers that the user lists in DEBUGINFOD_URLS. */
#pragma once

#include "recording/recording.h"

/* The local path, in `arena`, of a build's source file, or of its debug file if `source` is NULL. NULL if no
 * server is listed or none has it. */
const char *debuginfod_fetch(struct build_id id, const char *source, struct arena *arena,
                             struct warnings *warnings);
