/* Small helpers for functions marked AVX512. Only for x86-64. */
#pragma once

#include "base/cpu.h"
#include "base/macros.h"

#include <immintrin.h>
#include <stdint.h>

enum { VECTOR_BYTES = 64, VECTOR_WORDS = 8 };

AVX512 static ALWAYS_INLINE __m512i bytes_of(int value)
{
    return _mm512_set1_epi8((char)value);
}

AVX512 static ALWAYS_INLINE __m512i byte_numbers(void)
{
    const long long first = 0x0706050403020100, step = 0x0808080808080808;
    return _mm512_setr_epi64(first, first + step, first + 2 * step, first + 3 * step, first + 4 * step,
                             first + 5 * step, first + 6 * step, first + 7 * step);
}

AVX512 static ALWAYS_INLINE __m512i words_from_bytes(const uint8_t *bytes)
{
    return _mm512_cvtepu8_epi64(_mm_loadl_epi64((const __m128i *)bytes));
}

/* Each 16-bit lane moved up by `distance` lanes. */
AVX512 static ALWAYS_INLINE __m512i earlier_lanes(__m512i lanes, int distance)
{
    __m512i numbers = _mm512_cvtepu8_epi16(_mm512_castsi512_si256(byte_numbers()));
    __m512i from = _mm512_sub_epi16(numbers, _mm512_set1_epi16((short)distance));
    return _mm512_maskz_permutexvar_epi16(UINT32_MAX << distance, from, lanes);
}

/* Each 16-bit lane plus all below it. */
AVX512 static ALWAYS_INLINE __m512i lane_sums(__m512i lanes)
{
#pragma GCC unroll 5
    for (int round = 0; round < 5; round++)
        lanes = _mm512_add_epi16(lanes, earlier_lanes(lanes, 1 << round));
    return lanes;
}

/* The packets that start in a block of 64 bytes. */
struct block_packets {
    __m512i starts; /* byte k is the offset of the kth */
    unsigned count;
    unsigned end; /* of the last; within the block if a packet of size 0 comes next */
};

/* Where a packet starts depends on all before it. But every byte can be taken for a header at once, which
 * gives `sizes`, and following "the packet after this one" by repeated squaring then finds the real ones.
 * `entry` holds the first packet's offset in every byte, and is moved on for the next block. */
AVX512 static ALWAYS_INLINE struct block_packets find_packets(__m512i sizes, __m512i *entry)
{
    static const __mmask64 lanes_with_bit[] = { 0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc, 0xf0f0f0f0f0f0f0f0,
                                                0xff00ff00ff00ff00, 0xffff0000ffff0000, 0xffffffff00000000 };
    __m512i here = byte_numbers(), ends = _mm512_add_epi8(here, sizes), starts = *entry;
    __m512i jump = _mm512_mask_mov_epi8(here, _mm512_testn_epi8_mask(ends, bytes_of(VECTOR_BYTES)), ends);
#pragma GCC unroll 6
    for (size_t round = 0; round < LENGTH_OF(lanes_with_bit); round++) {
        starts = _mm512_mask_permutexvar_epi8(starts, lanes_with_bit[round], starts, jump);
        jump = _mm512_permutexvar_epi8(jump, jump);
    }
    __m512i last = _mm512_permutexvar_epi8(*entry, jump);
    __m512i last_end = _mm512_permutexvar_epi8(last, ends);
    unsigned end = (uint8_t)_mm512_cvtsi512_si32(last_end);
    *entry = last_end & bytes_of(VECTOR_BYTES - 1);
    unsigned before_last = (unsigned)__builtin_popcountll(_mm512_cmpneq_epi8_mask(starts, last));
    return (struct block_packets){ starts, before_last + (end >= VECTOR_BYTES), end };
}

/* Writes the eight bytes after the header of each chosen packet, and up to 16 words more. The block and the
 * 64 bytes after it are read. */
AVX512 static ALWAYS_INLINE void gather_payloads(const uint8_t *block, __m512i starts, __mmask64 chosen,
                                                 uint64_t *payloads)
{
    enum { UNCONDITIONAL = 2 * VECTOR_WORDS }; /* since the count is hard to predict */
    __m512i low = _mm512_loadu_si512(block), high = _mm512_loadu_si512(block + VECTOR_BYTES);
    __m512i packet = _mm512_srli_epi64(byte_numbers() & bytes_of(0x38), 3);
    starts = _mm512_maskz_compress_epi8(chosen, starts);
    for (int done = 0; done < __builtin_popcountll(chosen); done += UNCONDITIONAL) {
#pragma GCC unroll 2
        for (int word = 0; word < UNCONDITIONAL; word += VECTOR_WORDS) {
            __m512i places = _mm512_add_epi8(_mm512_permutexvar_epi8(packet, starts),
                                             _mm512_set1_epi64(0x0807060504030201));
            _mm512_storeu_si512(payloads + done + word, _mm512_permutex2var_epi8(low, places, high));
            packet = _mm512_add_epi8(packet, bytes_of(VECTOR_WORDS));
        }
    }
}

/* Writes eight pairs of words. */
AVX512 static ALWAYS_INLINE void store_pairs(void *out, __m512i firsts, __m512i seconds)
{
    _mm512_storeu_si512(
        out, _mm512_permutex2var_epi64(firsts, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), seconds));
    _mm512_storeu_si512(
        (uint8_t *)out + VECTOR_BYTES,
        _mm512_permutex2var_epi64(firsts, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), seconds));
}
