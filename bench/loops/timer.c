/* timer ROUNDS: prints each loop's elements, and the cycles of a long run and of one that is shorter by half
 * that many. With 0 rounds, runs each loop once.
 *
 * A cycle is the time of one add in a dependent chain, taken afresh in each round because the clock rate
 * drifts. Subtracting a short run from a long one cancels the cost of entering and leaving the loop, and the
 * quickest of many brief runs are those that nothing disturbed. */
#include "loops.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 8, CHAIN_ADDS = 32000, MOST_LOOPS = 64, MOST_ROUNDS = 4000, STAGGER = 320, TRIM_BYTES = 256 };

/* Staggered, because addresses a multiple of 4096 apart look alike to the store buffer. */
static _Alignas(64) union array {
    double doubles[(ARRAY_BYTES + STAGGER) / 8];
    float floats[(ARRAY_BYTES + STAGGER) / 4];
    uint32_t words[(ARRAY_BYTES + STAGGER) / 4];
} arrays[3];

/* The cycles of each round. */
static double whole[MOST_LOOPS][MOST_ROUNDS], half[MOST_LOOPS][MOST_ROUNDS];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_cycle(void)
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
    return (now() - start) / (double)CHAIN_ADDS;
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

/* The calls are trimmed to different lengths in a random order. Otherwise the branch predictor may learn
 * where the short run ends but not the long one, and the difference would hold a misprediction. */
static double time_loop(const struct loop *loop, size_t bytes)
{
    size_t counts[CALLS] = { 0 };
    for (size_t call = 0; call < CALLS; call++) {
        size_t other = (size_t)random() % (call + 1);
        counts[call] = counts[other];
        counts[other] = (bytes - call * TRIM_BYTES) / loop->element_size;
    }
    double start = now();
    for (size_t call = 0; call < CALLS; call++) {
        loop->run(&arrays[0], &arrays[1], &arrays[2], counts[call]);
#ifdef __aarch64__
        __asm__ volatile("dsb nsh; isb");
#else
        __asm__ volatile("lfence");
#endif
    }
    return (now() - start) / (double)CALLS;
}

static void keep_least(double *least, double time)
{
    if (*least == 0 || time < *least)
        *least = time;
}

static void time_round(size_t round)
{
    double cycle = 0;
    for (size_t i = 0; loops[i].name; i++) {
        fill(&loops[i]);
        keep_least(&cycle, time_cycle());
        for (int run = 0; run < 2; run++) {
            keep_least(&whole[i][round], time_loop(&loops[i], ARRAY_BYTES));
            keep_least(&half[i][round], time_loop(&loops[i], ARRAY_BYTES / 2));
        }
    }
    for (size_t i = 0; loops[i].name; i++) {
        whole[i][round] /= cycle;
        half[i][round] /= cycle;
    }
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Not the very least, which is from a round whose chain was disturbed. */
static double undisturbed(double *cycles, size_t rounds)
{
    qsort(cycles, rounds, sizeof *cycles, compare);
    return cycles[rounds / 50];
}

int main(int argc, char **argv)
{
    size_t rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    if (rounds > MOST_ROUNDS) {
        (void)fprintf(stderr, "at most %d rounds\n", MOST_ROUNDS);
        return 2;
    }
    for (size_t round = 0; round < rounds; round++)
        time_round(round);
    for (size_t i = 0; loops[i].name; i++) {
        size_t count = ARRAY_BYTES / loops[i].element_size;
        fill(&loops[i]);
        loops[i].run(&arrays[0], &arrays[1], &arrays[2], count);
        printf("%s %zu %f %f\n", loops[i].name, count, undisturbed(whole[i], rounds),
               undisturbed(half[i], rounds));
    }
    return 0;
}
