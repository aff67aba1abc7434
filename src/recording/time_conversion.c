#include "recording/recording.h"

uint64_t time_conversion_ns(const struct time_conversion *clock, uint64_t counter)
{
    if (!clock->known)
        return counter;
    if (clock->mask)
        counter = clock->cycles + ((counter - clock->cycles) & clock->mask);
    uint64_t fraction = counter & ((UINT64_C(1) << clock->shift) - 1);
    return clock->zero + (counter >> clock->shift) * clock->mult + (fraction * clock->mult >> clock->shift);
}

uint64_t time_conversion_counter(const struct time_conversion *clock, uint64_t time_ns)
{
    if (!clock->known)
        return time_ns;
    return (uint64_t)(((__uint128_t)(time_ns - clock->zero) << clock->shift) / clock->mult);
}
