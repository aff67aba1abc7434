#include "loops.h"

#include <math.h>
#include <stdint.h>

/* EACH(name, type, statement): `out`, `a` and `b` are arrays of the type, and `sum` starts at 1. */
/* clang-format off */
#define EACH_LOOP(EACH) \
    EACH(add, double, out[i] = a[i] + b[i]) \
    EACH(triad, double, out[i] = a[i] + 3.0 * b[i]) \
    EACH(scale, float, out[i] = a[i] * 1.5F) \
    EACH(total, double, sum += a[i]) \
    EACH(dot, float, sum += a[i] * b[i]) \
    EACH(product, double, sum *= a[i]) \
    EACH(horner, double, sum = sum * 0.5 + a[i]) \
    EACH(cubic, float, out[i] = ((a[i] * 0.3F + 1.1F) * a[i] + 2.2F) * a[i] + b[i]) \
    EACH(quotient, double, out[i] = a[i] / b[i]) \
    EACH(root, float, out[i] = sqrtf(a[i])) \
    EACH(norm, double, out[i] = sqrt(a[i] * a[i] + b[i] * b[i])) \
    EACH(stencil, double, out[i] = (a[i] + a[i + 1] + a[i + 2]) * 0.3) \
    EACH(smooth, float, out[i] = sum = sum * 0.75F + a[i] * 0.25F) \
    EACH(continued, double, sum = a[i] + 1.0 / sum) \
    EACH(distance, float, sum += (a[i] - b[i]) * (a[i] - b[i])) \
    EACH(magnitude, double, out[i] = fabs(a[i] - b[i])) \
    EACH(integer_total, uint64_t, sum += a[i]) \
    EACH(integer_dot, uint32_t, sum += a[i] * b[i]) \
    EACH(prefix, uint32_t, out[i] = sum += a[i]) \
    EACH(largest, int32_t, sum = a[i] > sum ? a[i] : sum) \
    EACH(matches, uint32_t, sum += a[i] == b[i]) \
    EACH(fnv, uint64_t, sum = (sum ^ a[i]) * 0x100000001b3) \
    EACH(djb, uint32_t, sum = sum * 33 + a[i]) \
    EACH(xorshift, uint64_t, sum ^= sum << 13; sum ^= sum >> 7; out[i] = sum ^= sum << 17) \
    EACH(congruential, uint64_t, out[i] = sum = sum * 6364136223846793005 + 1) \
    EACH(crc, uint32_t, sum = b[(sum ^ a[i]) & 255] ^ (sum >> 8)) \
    EACH(chase, uint32_t, sum = a[sum & 1023]) \
    EACH(lookup, uint32_t, out[i] = b[a[i] & 255]) \
    EACH(bits, uint64_t, sum += (uint64_t)__builtin_popcountll(a[i] ^ b[i])) \
    EACH(swap, uint32_t, out[i] = __builtin_bswap32(a[i])) \
    EACH(mix, uint32_t, out[i] = ((a[i] << 5 | a[i] >> 27) + b[i]) ^ (b[i] >> 3)) \
    EACH(tenths, uint32_t, out[i] = a[i] / 10) \
    EACH(modulo, uint32_t, out[i] = a[i] % (b[i] | 0x10000)) \
    EACH(blend, uint8_t, out[i] = (uint8_t)((a[i] * 3 + b[i]) >> 2)) \
    EACH(gain, int16_t, out[i] = (int16_t)(a[i] * b[i] >> 15)) \
    EACH(to_float, int32_t, out[i] = (int32_t)((float)a[i] * 0.5F))
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a type and a statement */
#define DEFINE(name, type, ...)                                                                              \
    static void loop_##name(void *restrict to, const void *left, const void *right, size_t count)            \
    {                                                                                                        \
        type *restrict out = to, sum = 1;                                                                    \
        const type *a = left, *b = right;                                                                    \
        for (size_t i = 0; i < count; i++) {                                                                 \
            __VA_ARGS__;                                                                                     \
        }                                                                                                    \
        out[count] = sum;                                                                                    \
        (void)a, (void)b;                                                                                    \
    }
#define LIST(name, type, ...) { "loop_" #name, loop_##name, sizeof(type), (type)0.5 > 0 },
/* NOLINTEND(bugprone-macro-parentheses) */

EACH_LOOP(DEFINE)

const struct loop loops[] = { EACH_LOOP(LIST){ 0 } };
