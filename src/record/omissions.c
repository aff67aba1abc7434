#include "record/omissions.h"

#include <signal.h>

static const struct warning_kind
    hidden_code = { "record-hidden-code", NULL, false },
    lost_block = { "record-lost-block", NULL, true },
    still_running = { "record-still-running", "make the command wait for its children", true },
    escaped = { "record-not-followed", "record that program by itself", true },
    anonymous_code = { "record-anonymous-code", "have the JIT write a jitdump file", false },
    file_gone = { "record-file-gone", "give later commands a copy of the build that ran, with --binary",
                  true },
    writable_code = { "record-writable-code", NULL, false },
    timeless_reuse = { "record-timeless-reuse", "record without --timeless", true };

void warn_of_thread(struct warnings *warnings, const struct thread_log *log)
{
    if (log->hidden_instructions)
        warnings_add(warnings, &hidden_code, log->hidden_instructions,
                     "instructions in QEMU's vdso or signal trampoline, or on the stack, are left out");
    if (log->lost_blocks)
        warnings_add(warnings, &lost_block, log->lost_blocks,
                     "a thread was killed, or faulted and did not go on from there; its last few "
                     "instructions are left out");
}

/* An exec that failed is logged next for its thread. */
static bool escape_failed(const struct journal *journal, const struct journal_event *escape)
{
    for (const struct journal_event *next = escape + 1; next <= vec_last(&journal->events); next++) {
        if (next->event.tid == escape->event.tid || next->event.time > escape->event.time)
            return next->event.tid == escape->event.tid && next->event.kind == EVENT_ESCAPE_FAILED;
    }
    return false;
}

static void warn_of_event(struct warnings *warnings, const struct journal *journal,
                          const struct journal_event *entry)
{
    const struct event *event = &entry->event;
    const struct journal_event *mapping;
    if (event->kind == EVENT_ESCAPE && !escape_failed(journal, entry))
        warnings_add(
            warnings, &escaped, 1,
            "%s ran outside the emulator and is not recorded: it is privileged, is for another machine or "
            "was started by execveat",
            entry->text);
    else if (event->kind == EVENT_MAP && entry->file == NO_FILE)
        warnings_add(
            warnings, &anonymous_code, 1,
            "the program made memory executable; what ran there is traced, but no file holds its code");
    else if (event->kind == EVENT_CODE_WRITABLE && (mapping = journal_file_mapping(journal, event->map.id)))
        warnings_add(warnings, &writable_code, 1,
                     "the code of %s was made writable; if it was changed, the trace will not match the file",
                     mapping->text);
}

/* Without time, a decoder cannot tell which of two programs or libraries at one address ran. */
static bool reuses_addresses(const struct journal *journal)
{
    size_t programs = 0;
    vec_each(entry, &journal->events) {
        programs += entry->event.kind == EVENT_EXEC;
        if (programs > 1 || (entry->event.kind == EVENT_MAP && entry->event.map.replaces))
            return true;
    }
    return false;
}

static bool still_runs(const struct journal *journal, const struct journal_thread *thread)
{
    if (!thread->pid || thread->tid != thread->pid || thread->exited || kill(thread->pid, 0) != 0)
        return false;
    /* After an exec, the later program answers for the process. */
    for (const struct journal_thread *later = thread + 1; later <= vec_last(&journal->threads); later++) {
        if (later->tid == thread->tid)
            return false;
    }
    return true;
}

void warn_of_journal(struct warnings *warnings, const struct journal *journal)
{
    vec_each(entry, &journal->events)
        warn_of_event(warnings, journal, entry);
    vec_each(file, &journal->files) {
        if (!file->present)
            warnings_add(warnings, &file_gone, 1,
                         "%s was deleted or replaced, so its trace cannot be decoded", file->path);
    }
    vec_each(thread, &journal->threads) {
        if (still_runs(journal, thread))
            warnings_add(warnings, &still_running, 1, "process %d outlived the command; its trace ends here",
                         thread->pid);
    }
    if (!journal->session->encoding.timed && reuses_addresses(journal))
        warnings_add(
            warnings, &timeless_reuse, 1,
            "different code ran at the same addresses, which a decoder cannot tell apart without time");
}
