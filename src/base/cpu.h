#pragma once

#include <stdbool.h>

/* The instruction sets of functions marked AVX512, which may be called only if cpu_has_avx512(). */
#define AVX512                                                                                               \
    __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,avx512vbmi2,bmi,bmi2,lzcnt,popcnt")))

/* False too when TAKEN_NO_AVX512 is set in the environment, so that both forms can be tested and measured. */
bool cpu_has_avx512(void);
