/* Finds what an emulated recording needs. */
#pragma once

#include "record/session.h"

#include <taken/record.h>

/* Fills the session's `qemu`, `interface_version`, `plugin` and `sysroot`, for the machine of its encoding.
 */
bool qemu_locate(struct session *session, const struct taken_record_options *options, const char *plugin_name,
                 struct taken_error *err);
