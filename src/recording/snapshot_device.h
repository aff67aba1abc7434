/* The devices of a snapshot: cores, which have memory dumps, and trace sources, which have registers. */
#pragma once

#include "recording/ini_file.h"
#include "recording/recording.h"

struct snapshot_device {
    struct ini_file ini;
    const char *name, *type;
    bool is_core, is_source;
    int32_t cpu; /* cores are numbered in the order of the device list */
    bool is_mapped;
};

/* The path of a file that the snapshot names, in the recording's arena; NULL when memory is out. */
const char *snapshot_path(struct recording *recording, const char *name);

/* Free device->ini whether or not this succeeds. */
bool snapshot_device_read(struct recording *recording, const char *name, struct snapshot_device *device,
                          struct taken_error *err);
/* Fills in the protocol and the registers. */
bool snapshot_device_describe(const struct snapshot_device *device, bool framed,
                              struct coresight_source *source, struct taken_error *err);
/* Adds a core's memory dumps to the sideband, once. */
bool snapshot_device_map(struct recording *recording, struct snapshot_device *core, struct taken_error *err);
/* Warns of dumps in the sideband that contradict each other. */
bool snapshot_check_dumps(const struct recording *recording, struct taken_error *err);
