/* Faults in the middle of a block five times and goes on, as a garbage collector's barrier does. With an
 * argument, it then crashes. */
#include <signal.h>
#include <stddef.h>
#include <sys/mman.h>

enum { PAGE = 1 << 16 };

static char *page;
static volatile int before, after;

static void unprotect(int number)
{
    (void)number;
    mprotect(page, PAGE, PROT_READ | PROT_WRITE); /* NOLINT(bugprone-signal-handler): a plain system call */
}

static __attribute__((noinline)) void touch(void)
{
    before++;
    *(volatile char *)page = 1;
    after++;
}

int main(int argc, char **argv)
{
    (void)argv;
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, unprotect);
    for (int i = 0; i < 5; i++) {
        touch();
        mprotect(page, PAGE, PROT_NONE);
    }
    signal(SIGSEGV, SIG_DFL);
    if (argc > 1)
        touch();
    return 0;
}
