// Every way of leaving a function, in a call tree that the tests know. Each leaf() marks one stack.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <pthread.h>
#include <unistd.h>

#define FUNCTION extern "C" __attribute__((noinline, noclone, noipa))

static volatile int sink;
static jmp_buf point;

FUNCTION void leaf()
{
    sink = sink + 1;
}

FUNCTION void tail_callee()
{
    leaf();
    sink = 0;
}

FUNCTION void tail_caller()
{
    leaf();
    tail_callee();
}

FUNCTION int compare(const void *, const void *)
{
    leaf();
    return sink * 0;
}

FUNCTION void through_library()
{
    int numbers[] = { 2, 1 };
    qsort(numbers, 2, sizeof *numbers, compare);
    leaf();
    sink = 0;
}

FUNCTION void jumper()
{
    leaf();
    longjmp(point, 1);
}

// The jump lands in the outermost of three frames of one function.
FUNCTION void jump_target(int depth)
{
    if (depth == 2)
        jumper();
    else if (depth || !setjmp(point))
        jump_target(depth + 1);
    leaf();
    sink = 0;
}

struct Cleaner {
    ~Cleaner()
    {
        leaf();
    }
};

FUNCTION void thrower()
{
    throw 1;
}

FUNCTION void with_cleanup()
{
    Cleaner cleaner;
    thrower();
}

FUNCTION void catcher()
{
    try {
        with_cleanup();
    } catch (int) {
        leaf();
    }
    sink = 0;
}

// The exception passes two frames of this function, and lands in a third.
FUNCTION void nested_catcher(int depth)
{
    if (depth == 3) {
        thrower();
    } else if (depth == 1) {
        try {
            nested_catcher(depth + 1);
        } catch (int) {
            leaf();
        }
    } else {
        nested_catcher(depth + 1);
    }
    sink = 0;
}

FUNCTION void handler(int)
{
    leaf();
    sink = 0;
}

FUNCTION void signalled()
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    leaf();
    sink = 0;
}

FUNCTION void *in_thread(void *)
{
    leaf();
    return nullptr;
}

FUNCTION void spin(int turns)
{
    for (int i = 0; i < turns; i++)
        sink = i;
}

FUNCTION void spinner()
{
    for (int i = 0; i < 100; i++)
        spin(i == 60 ? 30000 : 100);
    sink = 0;
}

int main()
{
    pthread_t thread;
    tail_caller();
    through_library();
    jump_target(0);
    catcher();
    nested_catcher(0);
    signalled();
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
    spinner();
    leaf();
    return 0;
}
