/* timer ROUNDS: prints each loop's elements and its cycles per element. With 0 rounds, runs each loop once.
 *
 * A cycle is the time of one add in a dependent chain. Subtracting a short run from a long one cancels the
 * cost of entering and leaving the loop, and the least of many brief runs is the one that nothing disturbed.
 */
#include "loops.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 16, CHAIN_ADDS = 32000, MOST_LOOPS = 64, STAGGER = 320 };

/* Staggered, because addresses a multiple of 4096 apart look alike to the store buffer. */
static _Alignas(64) union array {
    double doubles[(ARRAY_BYTES + STAGGER) / 8];
    float floats[(ARRAY_BYTES + STAGGER) / 4];
    uint32_t words[(ARRAY_BYTES + STAGGER) / 4];
} arrays[3];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_chain(void)
{
    uint64_t value = 1;
    double start = now();
    for (int i = 0; i < CHAIN_ADDS / 100; i++) {
#ifdef __aarch64__
        __asm__ volatile(".rept 100; add %0, %0, %0; .endr" : "+r"(value));
#else
        __asm__ volatile(".rept 100; add %0, %0; .endr" : "+r"(value));
#endif
    }
    return now() - start;
}

static void fill(const struct loop *loop)
{
    for (union array *array = arrays; array < arrays + 3; array++)
        for (uint32_t i = 0; i < sizeof array->words / 4; i++) {
            if (!loop->holds_floats)
                array->words[i] = i * 2654435761U >> 8;
            else if (loop->element_size == sizeof(float))
                array->floats[i] = 1.0F + (float)i / 1e6F;
            else
                array->doubles[i / 2] = 1.0 + i / 1e6;
        }
}

static double time_loop(const struct loop *loop, size_t count)
{
    double start = now();
    for (int call = 0; call < CALLS; call++) {
        loop->run(&arrays[0], &arrays[1], &arrays[2], count);
#ifdef __aarch64__
        __asm__ volatile("dsb nsh; isb");
#else
        __asm__ volatile("lfence");
#endif
    }
    return (now() - start) / CALLS;
}

static void keep_least(double *least, double time)
{
    if (*least == 0 || time < *least)
        *least = time;
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    double chain = 0, whole[MOST_LOOPS] = { 0 }, half[MOST_LOOPS] = { 0 };
    for (long round = 0; round < rounds; round++)
        for (size_t i = 0; loops[i].name; i++) {
            size_t count = ARRAY_BYTES / loops[i].element_size;
            fill(&loops[i]);
            keep_least(&chain, time_chain());
            for (int run = 0; run < 3; run++)
                keep_least(&whole[i], time_loop(&loops[i], count));
            for (int run = 0; run < 3; run++)
                keep_least(&half[i], time_loop(&loops[i], count / 2));
        }
    for (size_t i = 0; loops[i].name; i++) {
        size_t count = ARRAY_BYTES / loops[i].element_size;
        fill(&loops[i]);
        loops[i].run(&arrays[0], &arrays[1], &arrays[2], count);
        printf("%s %zu %f\n", loops[i].name, count,
               rounds ? (whole[i] - half[i]) / (chain / CHAIN_ADDS) / ((double)count / 2) : 0);
    }
    return 0;
}
