#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct process process = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void lock(void)
{
    pthread_mutex_lock(&process.lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&process.lock);
}

bool process_join_session(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, SESSION_FILE, folder);
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat status;
    void *session = MAP_FAILED;
    if (fstat(descriptor, &status) == 0)
        session = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    if (session == MAP_FAILED)
        return false;
    process.session = session;
    process.pid = getpid();
    return process.session->version == SESSION_VERSION && pthread_atfork(lock, unlock, unlock) == 0;
}

void process_report_failure(void)
{
    int none = 0;
    atomic_compare_exchange_strong(&process.session->write_errno, &none, errno ? errno : EIO);
}

void process_write(const char *path, const void *bytes, size_t size, int64_t offset)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | (offset < 0 ? O_APPEND : 0), 0600);
    if (descriptor < 0) {
        process_report_failure();
        return;
    }
    errno = ENOSPC; /* the cause of a short write */
    if (pwrite(descriptor, bytes, size, MAX(offset, 0)) != (ssize_t)size)
        process_report_failure();
    close(descriptor);
}

void process_log(struct event event, const char *text)
{
    struct {
        struct event event;
        char text[PATH_MAX];
    } entry = { event, "" };
    snprintf(entry.text, sizeof entry.text, "%s", text);
    entry.event.text_size = (uint32_t)strlen(entry.text) + 1;
    entry.event.pid = process.pid;
    entry.event.tid = gettid();

    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, EVENTS_FILE, process.session->folder);
    process_write(path, &entry, sizeof event + entry.event.text_size, -1);
}
