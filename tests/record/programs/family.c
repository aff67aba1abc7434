/* Threads, a signal handler and a child process, each with a known number of calls. */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNTED(name)                                                                                        \
    static __attribute__((noinline)) void name(void)                                                         \
    {                                                                                                        \
        __asm__ volatile("nop /* " #name " */");                                                             \
    }

COUNTED(in_thread)
COUNTED(in_handler)
COUNTED(in_child)
COUNTED(in_both)

static void *work(void *unused)
{
    for (int i = 0; i < 5000; i++)
        in_thread();
    return unused;
}

static void on_signal(int number)
{
    (void)number;
    in_handler();
}

int main(void)
{
    pthread_t threads[3];
    signal(SIGUSR1, on_signal);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 7; i++)
        raise(SIGUSR1);
    pid_t child = fork();
    for (int i = 0; i < 11; i++)
        in_both();
    for (int i = 0; !child && i < 300; i++)
        in_child();
    if (!child)
        _exit(0);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return wait(NULL) != child;
}
