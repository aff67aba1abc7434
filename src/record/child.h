/* Finding and running other programs. */
#pragma once

#include <limits.h>
#include <sys/types.h>
#include <taken/common.h>

/* Looks on PATH, as a shell does, unless `name` has a slash. */
bool program_find(char path[PATH_MAX], const char *name);

/* Runs `command[0]` with `output` as its standard output. Returns 0 on failure. */
pid_t child_start(char *const *command, char *const *environment, int output, struct taken_error *err);
bool child_wait(pid_t child, int *wait_status, struct taken_error *err);
