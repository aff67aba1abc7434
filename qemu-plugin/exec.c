/* QEMU hands exec to the host, which would run the new program natively and unseen. */
#include "process.h"

#include "record/launch.h"

#include <string.h>
#include <unistd.h>

static void add_guest_words(struct words *words, uint64_t address)
{
    for (const uint64_t *word = guest_pointer(address); word && *word; word++)
        words_add(words, "%s", (const char *)guest_pointer(*word));
}

static void relaunch(struct launch *launch, const char *name, uint64_t environment_address)
{
    struct words environment = { 0 };
    add_guest_words(&environment, environment_address);
    if (launch_prepare(launch, process.session, name, (const char *const *)environment.list.items) &&
        !environment.out_of_memory)
        execve(process.session->qemu, launch->command.list.items, launch->environment.list.items);
    words_free(&environment);
}

const char *exec_follow(const uint64_t arguments[3])
{
    const char *path = guest_pointer(arguments[0]);
    if (!path || access(path, X_OK) != 0)
        return "";
    struct words program_arguments = { 0 };
    struct launch launch;
    add_guest_words(&program_arguments, arguments[1]);
    launch_resolve(&launch, strcmp(path, "/proc/self/exe") == 0 ? process.path : path,
                   (const char *const *)program_arguments.list.items);

    /* The folder is gone if the recording has ended. */
    bool recording = access(process.session->folder, W_OK) == 0;
    if (launch.kind == (process.session->encoding.arm ? PROGRAM_AARCH64 : PROGRAM_X86_64) && recording &&
        !program_arguments.out_of_memory)
        relaunch(&launch, path, arguments[2]);
    launch_free(&launch);
    words_free(&program_arguments);
    return path;
}
