/* What recording on hardware and under the emulator share. */
#pragma once

#include "base/warnings.h"
#include "record/launch.h"

#include <sys/stat.h>
#include <taken/record.h>

struct taken_recorder {
    struct taken_record_options options; /* with the source settled */
    struct words command;
    char *const *environment;
    pid_t child;
    struct warnings warnings;
    struct emulation *emulation; /* NULL on hardware */
    struct stat earlier_output;
};

/* The first kind of trace hardware that this machine has, or else the emulator. */
enum taken_source hardware_detect(void);
bool hardware_prepare(struct taken_recorder *recorder, struct taken_error *err);
bool hardware_finish(struct taken_recorder *recorder, struct taken_error *err);

bool emulation_prepare(struct taken_recorder *recorder, struct taken_error *err);
bool emulation_finish(struct taken_recorder *recorder, struct taken_error *err);
void emulation_free(struct emulation *emulation);

/* An option, as the command spells it, and whether the caller set it. A list ends with { 0 }. */
struct option_use {
    const char *name;
    bool used;
};

/* Fails with "NAME `reason`" for the first that is used. */
bool refuse_options(const struct option_use *options, const char *reason, struct taken_error *err);
