/* Known numbers of calls, in two threads and a child process. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static _Thread_local volatile unsigned total;

static inline __attribute__((always_inline)) unsigned taxed(unsigned price)
{
    return price % 3 ? price * 7 : total / 5;
}

__attribute__((noinline)) void sell(unsigned price)
{
    total += taxed(price);
}

__attribute__((noinline)) void resell(unsigned price)
{
    sell(price + 1);
}

__attribute__((noinline)) void *trade(void *days)
{
    for (unsigned day = 0; day < (unsigned long)days; day++)
        (day % 2 ? sell : resell)(day);
    return NULL;
}

int main(void)
{
    pthread_t thread;
    if (!fork())
        return trade((void *)60) != NULL;
    wait(NULL);
    pthread_create(&thread, NULL, trade, (void *)400);
    pthread_join(thread, NULL);
    return trade((void *)2000) != NULL;
}
