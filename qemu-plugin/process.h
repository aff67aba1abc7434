/* The emulated process: its session, its threads and the code it has mapped. */
#pragma once

#include "base/vec.h"
#include "record/session.h"

#include <pthread.h>

struct thread;

enum origin {
    ORIGIN_FILE,
    ORIGIN_ANONYMOUS, /* made executable by the program, as a JIT does */
    ORIGIN_HIDDEN, /* never seen mapped, like QEMU's own vdso and signal trampoline; left out of the trace */
};

struct code_mapping {
    uint64_t start, end;
    uint32_t id;
    enum origin origin;
    bool stale; /* something else has since been mapped over part of it */
};

struct process {
    struct session *session;
    const char *name;    /* that was given to exec */
    const char *program; /* the ELF file that QEMU was given */
    char path[PATH_MAX]; /* the same, from any folder */
    int32_t pid;
    uintptr_t guest_base;
    pthread_mutex_t lock; /* over both lists */
    VEC(struct thread *) threads;
    VEC(struct code_mapping) mappings; /* the newest last */
    /* When code was last mapped, and last mapped over other code. */
    _Atomic uint64_t mapped_at, replaced_at;
};

extern struct process process;

bool process_join_session(const char *folder);
/* Makes the recording fail with the present errno. The program runs on. */
void process_report_failure(void);
/* Writes to a file of the session's folder, or appends if `offset` is negative. The file is open only
 * meanwhile, because descriptors belong to the program. */
void process_write(const char *path, const void *bytes, size_t size, int64_t offset);
void process_log(struct event event, const char *text);

static inline void *guest_pointer(uint64_t address)
{
    return address ? (void *)(process.guest_base + address) : NULL;
}

/* Logs the program and its loader, which QEMU mapped itself. */
void mappings_start(struct thread *thread, uint64_t entry);
void mappings_map(struct thread *thread, uint64_t start, uint64_t size, uint64_t protection);
void mappings_protect(struct thread *thread, uint64_t start, uint64_t size, uint64_t protection);
struct code_mapping mappings_find(uint64_t address);

/* Given the arguments of execve, starts QEMU again on the new program. If it cannot, returns the program's
 * path. */
const char *exec_follow(const uint64_t arguments[3]);
