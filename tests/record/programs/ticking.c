/* A timer that cuts into every kind of branch, with a handler that is also called through a pointer. Prints
 * how often `step` and `tick` ran. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

static volatile long steps, ticks;
static volatile sig_atomic_t signals;

static __attribute__((noinline)) void step(void)
{
    steps++;
}

static void tick(int number)
{
    __atomic_add_fetch(&ticks, 1, __ATOMIC_RELAXED);
    if (number)
        signals++;
}

static void (*volatile step_pointer)(void) = step;
static void (*volatile tick_pointer)(int) = tick;

int main(void)
{
    signal(SIGALRM, tick);
    setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50 }, { 0, 50 } }, NULL);
    for (long i = 0; signals < 200; i++) {
        step_pointer();
        if (i % 3)
            step();
        if (i % 64 == 0)
            tick_pointer(0);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld %ld\n", steps, ticks);
    return 0;
}
