/* The hot loop in AVX-512. Where a packet starts depends on all before it, but 64 bytes can each be taken for
 * a header at once, and following "the packet after this one" by repeated squaring then finds the real ones
 * in five rounds. */
#include "trace/pt/scan.h"

#ifdef __x86_64__

#include "base/cpu.h"

#include <immintrin.h>

enum { BLOCK_BYTES = 64, BLOCK_PACKETS = 32, TNT_BITS = 6, GROUP = 8 };

#define TIMES_4(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define TIMES_16(f, n) TIMES_4(f, n), TIMES_4(f, (n) + 4), TIMES_4(f, (n) + 8), TIMES_4(f, (n) + 12)
#define TIMES_64(f, n) TIMES_16(f, n), TIMES_16(f, (n) + 16), TIMES_16(f, (n) + 32), TIMES_16(f, (n) + 48)

#define ITSELF(n) (n)
#define EIGHTH(n) ((n) / 8)
/* Of a short TNT's header shifted right by one: its number of bits, and those bits with the oldest lowest. */
#define COUNT(n) (((n) > 1) + ((n) > 3) + ((n) > 7) + ((n) > 15) + ((n) > 31) + ((n) > 63))
#define MIRRORED(n)                                                                                          \
    (((n) & 1) << 5 | ((n) & 2) << 3 | ((n) & 4) << 1 | ((n) & 8) >> 1 | ((n) & 16) >> 3 | ((n) & 32) >> 5)
#define OUTCOMES(n) (MIRRORED(n) >> (TNT_BITS - COUNT(n)))

static const uint8_t positions[BLOCK_BYTES] = { TIMES_64(ITSELF, 0) };
static const uint8_t word_of_byte[BLOCK_BYTES] = { TIMES_64(EIGHTH, 0) };
static const uint16_t word_positions[BLOCK_PACKETS] = { TIMES_16(ITSELF, 0), TIMES_16(ITSELF, 16) };
static const uint8_t tnt_counts[2 * BLOCK_BYTES] = { TIMES_64(COUNT, 0), TIMES_64(COUNT, 64) };
static const uint8_t tnt_outcomes[2 * BLOCK_BYTES] = { TIMES_64(OUTCOMES, 0), TIMES_64(OUTCOMES, 64) };

/* Up to 32 packets, one to a lane. Lanes past the last hold PAD. */
struct packets {
    __m512i bytes; /* of the block, not by packet */
    __m256i starts, headers;
    uint32_t tnt, tip, cyc; /* which are of each kind */
    unsigned size;
};

/* The cycles of a block's packets. */
struct block_cycles {
    __m512i sums; /* up to and including each packet */
    uint32_t total;
    uint32_t ticks; /* the TNTs that a mark follows */
};

AVX512 static ALWAYS_INLINE __m512i bytes_of(int value)
{
    return _mm512_set1_epi8((char)value);
}

AVX512 static ALWAYS_INLINE __m256i lanes_of(int value)
{
    return _mm256_set1_epi8((char)value);
}

AVX512 static ALWAYS_INLINE __m256i pick(__m512i table, __m256i indices)
{
    return _mm512_castsi512_si256(_mm512_permutexvar_epi8(_mm512_castsi256_si512(indices), table));
}

AVX512 static ALWAYS_INLINE __m256i look_up(const uint8_t *table, __m256i indices)
{
    return _mm512_castsi512_si256(_mm512_permutex2var_epi8(
        _mm512_loadu_si512(table), _mm512_castsi256_si512(indices), _mm512_loadu_si512(table + BLOCK_BYTES)));
}

/* Where the packet after each byte would start. One that is left to the scalar loop, or that reaches the
 * block's last byte, points at itself. A CYC is taken if it has at most 11 bits, so that 32 of them add up
 * within 16. */
AVX512 static ALWAYS_INLINE __m512i successors(const uint8_t *at, __m512i bytes, bool timed)
{
    const __m512i tip_sizes =
        _mm512_broadcast_i32x4(_mm_setr_epi8(0, 3, 5, 7, 7, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    __mmask64 tip = _mm512_cmpeq_epi8_mask(bytes & bytes_of(TIP_OPCODE_MASK), bytes_of(TIP));
    __mmask64 single =
        _mm512_mask_cmpneq_epi8_mask(_mm512_testn_epi8_mask(bytes, bytes_of(1)), bytes, bytes_of(ESCAPE));
    __m512i sizes = _mm512_maskz_shuffle_epi8(tip, tip_sizes, _mm512_srli_epi16(bytes, 5) & bytes_of(7));
    sizes = _mm512_mask_mov_epi8(sizes, single, bytes_of(1));
    if (timed) {
        __m512i second = _mm512_loadu_si512(at + 1), low = bytes & bytes_of(7);
        __mmask64 escaped = _mm512_cmpeq_epi8_mask(second, bytes_of(ESCAPE));
        __mmask64 overflow = _mm512_mask_cmpeq_epi8_mask(escaped, _mm512_loadu_si512(at + 2), bytes_of(0xf3));
        __mmask64 ends = _mm512_mask_testn_epi8_mask(~overflow, second, bytes_of(0x81));
        sizes = _mm512_mask_mov_epi8(sizes, _mm512_cmpeq_epi8_mask(low, bytes_of(3)), bytes_of(1));
        sizes = _mm512_mask_mov_epi8(sizes, _mm512_mask_cmpeq_epi8_mask(ends, low, bytes_of(7)), bytes_of(2));
    }
    __m512i here = _mm512_loadu_si512(positions), next = _mm512_add_epi8(here, sizes);
    return _mm512_mask_mov_epi8(here, _mm512_testn_epi8_mask(next, bytes_of(BLOCK_BYTES)), next);
}

AVX512 static ALWAYS_INLINE struct packets find_packets(const uint8_t *at, bool timed)
{
    static const uint32_t lanes_with_bit[] = { 0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00, 0xffff0000 };
    struct packets packets = { .bytes = _mm512_loadu_si512(at) };
    __m512i jump = successors(at, packets.bytes, timed), starts = _mm512_setzero_si512();
#pragma GCC unroll 5
    for (size_t round = 0; round < LENGTH_OF(lanes_with_bit); round++) {
        starts = _mm512_mask_permutexvar_epi8(starts, lanes_with_bit[round], starts, jump);
        jump = _mm512_permutexvar_epi8(jump, jump);
    }
    packets.size = (uint8_t)_mm512_cvtsi512_si32(jump);
    packets.starts = _mm512_castsi512_si256(starts);
    __mmask32 real =
        _mm256_cmpneq_epi8_mask(packets.starts, _mm256_broadcastb_epi8(_mm512_castsi512_si128(jump)));
    __m256i headers = packets.headers = _mm256_maskz_mov_epi8(real, pick(packets.bytes, packets.starts));
    packets.tnt = _mm256_mask_testn_epi8_mask(_mm256_test_epi8_mask(headers, headers), headers, lanes_of(1));
    packets.tip = _mm256_cmpeq_epi8_mask(headers & lanes_of(3), lanes_of(TIP & 3));
    packets.cyc = timed ? _mm256_cmpeq_epi8_mask(headers & lanes_of(3), lanes_of(3)) : 0;
    return packets;
}

AVX512 static ALWAYS_INLINE __m256i running_sums(__m256i bytes)
{
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 1));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 2));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 4));
    bytes = _mm256_add_epi8(bytes, _mm256_slli_si256(bytes, 8));
    return _mm256_add_epi8(bytes, _mm256_maskz_permutexvar_epi8(0xffff0000, lanes_of(15), bytes));
}

/* Each word moved up by `distance` lanes. */
AVX512 static ALWAYS_INLINE __m512i earlier_words(__m512i words, int distance)
{
    __m512i from = _mm512_sub_epi16(_mm512_loadu_si512(word_positions), _mm512_set1_epi16((short)distance));
    return _mm512_maskz_permutexvar_epi16(UINT32_MAX << distance, from, words);
}

AVX512 static ALWAYS_INLINE struct block_cycles find_cycles(const uint8_t *at, const struct packets *packets,
                                                            bool pending)
{
    __m256i second = pick(_mm512_loadu_si512(at + 1), packets->starts);
    __mmask32 is_long = _mm256_test_epi8_mask(packets->headers, lanes_of(4));
    __m512i low = _mm512_srli_epi16(_mm512_cvtepu8_epi16(packets->headers), 3);
    __m512i sums = _mm512_maskz_add_epi16(packets->cyc, low,
                                          _mm512_slli_epi16(_mm512_maskz_cvtepu8_epi16(is_long, second), 4));
    uint32_t counting = _mm512_test_epi16_mask(sums, sums);
#pragma GCC unroll 5
    for (int round = 0; round < 5; round++)
        sums = _mm512_add_epi16(sums, earlier_words(sums, 1 << round));

    /* The carry of this addition runs from a CYC to the next TNT or TIP. */
    uint32_t dated = ~(packets->tnt | packets->tip) + counting + pending;
    uint32_t before_tip = _mm256_cmpeq_epi8_mask(second & lanes_of(TIP_OPCODE_MASK), lanes_of(TIP));
    return (struct block_cycles){
        .sums = sums,
        .total = (uint16_t)_mm_extract_epi16(_mm512_extracti32x4_epi32(sums, 3), 7),
        .ticks = packets->tnt & dated & ~before_tip,
    };
}

AVX512 static ALWAYS_INLINE void put_cycles(struct scan *scan, const struct block_cycles *cycles,
                                            uint32_t marks)
{
    if (!marks) {
        scan->cycles += cycles->total;
        return;
    }
    __m512i sums = _mm512_maskz_compress_epi16(marks, cycles->sums);
    __m512i own = _mm512_sub_epi16(sums, earlier_words(sums, 1));
    __m512i first = _mm512_cvtepu16_epi32(_mm512_castsi512_si256(own));
    uint32_t *out = scan->batch->cycles + scan->mark_count;
    _mm512_storeu_si512(out, _mm512_mask_add_epi32(first, 1, first, _mm512_set1_epi32((int)scan->cycles)));
    _mm512_storeu_si512(out + 16, _mm512_cvtepu16_epi32(_mm512_extracti64x4_epi64(own, 1)));
    __m512i given =
        _mm512_permutexvar_epi16(_mm512_set1_epi16((short)(31 - __builtin_clz(marks))), cycles->sums);
    scan->cycles = cycles->total - (uint16_t)_mm512_cvtsi512_si32(given);
}

/* Lets each address take the bits that it keeps from the one `earlier` gives. */
#define INHERIT(earlier)                                                                                     \
    do {                                                                                                     \
        addresses |= kept & _mm512_alignr_epi64(addresses, _mm512_setzero_si512(), GROUP - (earlier));       \
        kept &= _mm512_alignr_epi64(kept, _mm512_set1_epi64(-1), GROUP - (earlier));                         \
    } while (0)

/* The addresses of eight packets, given each one's start in all its bytes. Those that are no TIP repeat the
 * last. */
AVX512 static ALWAYS_INLINE __m512i decompress(__m512i bytes, __m512i starts, __mmask8 tips, __m512i last_ip)
{
    enum { SIGN_EXTENDED = 3 };
    const __m512i replaced = _mm512_setr_epi64(0, 0xffff, 0xffffffff, -1, 0xffffffffffff, 0, -1, 0);
    __m512i forms = _mm512_srli_epi64(_mm512_permutexvar_epi8(starts, bytes), 61);
    __m512i payloads =
        _mm512_permutexvar_epi8(_mm512_add_epi8(starts, _mm512_set1_epi64(0x0807060504030201)), bytes);
    __mmask8 extends = _mm512_cmpeq_epi64_mask(forms, _mm512_set1_epi64(SIGN_EXTENDED));
    payloads = _mm512_mask_srai_epi64(payloads, extends, _mm512_slli_epi64(payloads, 16), 16);
    __m512i given = _mm512_maskz_permutexvar_epi64(tips, forms, replaced);
    __m512i addresses = payloads & given, kept = ~given;
    INHERIT(1);
    INHERIT(2);
    INHERIT(4);
    return addresses | (kept & last_ip);
}

AVX512 static ALWAYS_INLINE void put_marks(struct scan *scan, const struct packets *packets, uint32_t marks,
                                           __m256i bits, __m512i *last_ip)
{
    const __m512i first_half = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const __m512i second_half = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    __m512i starts = _mm512_castsi256_si512(_mm256_maskz_compress_epi8(marks, packets->starts));
    __m512i places = _mm512_castsi256_si512(_mm256_maskz_compress_epi8(marks, bits));
    __m512i group = _mm512_loadu_si512(word_of_byte), first_bit = _mm512_set1_epi64(scan->bit_count);
    struct trace_mark *out = scan->batch->marks + scan->mark_count;
    uint32_t tips = _pext_u32(packets->tip, marks);
    scan->mark_count += (uint32_t)__builtin_popcount(marks);
    for (; out < scan->batch->marks + scan->mark_count; out += GROUP, tips >>= GROUP) {
        __m512i addresses =
            decompress(packets->bytes, _mm512_permutexvar_epi8(group, starts), (__mmask8)tips, *last_ip);
        *last_ip = _mm512_permutexvar_epi64(_mm512_set1_epi64(GROUP - 1), addresses);
        __m512i values = _mm512_maskz_mov_epi64((__mmask8)tips, addresses);
        __m512i where =
            _mm512_add_epi64(_mm512_maskz_permutexvar_epi8(0x0101010101010101, group, places), first_bit);
        where =
            _mm512_mask_or_epi64(where, (__mmask8)~tips, where, _mm512_set1_epi64((int64_t)MARK_TICK << 32));
        _mm512_storeu_si512(out, _mm512_permutex2var_epi64(values, first_half, where));
        _mm512_storeu_si512(out + GROUP / 2, _mm512_permutex2var_epi64(values, second_half, where));
        group = _mm512_add_epi8(group, bytes_of(GROUP));
    }
}

AVX512 static ALWAYS_INLINE void put_tnts(struct scan *scan, __m256i outcomes, __m256i counts)
{
    const __m256i low_bits = _mm256_set1_epi64x(0x7f3f1f0f07030100);
    uint64_t words[4], masks[4];
    _mm256_storeu_si256((__m256i *)words, outcomes);
    _mm256_storeu_si256((__m256i *)masks, _mm256_shuffle_epi8(low_bits, counts));
#pragma GCC unroll 4
    for (size_t i = 0; i < LENGTH_OF(words); i++)
        scan_put_bits(scan, _pext_u64(words[i], masks[i]), (unsigned)__builtin_popcountll(masks[i]));
}

/* A whole block must fit, so that batches end where the scalar loop would end them. */
static bool has_room(const struct scan *scan)
{
    return scan->bit_count < PT_TNT_BIT_LIMIT - BLOCK_PACKETS * TNT_BITS &&
           scan->mark_count < PT_TNT_MARK_LIMIT - BLOCK_PACKETS && scan->cycles < INT32_MAX;
}

AVX512 static ALWAYS_INLINE const uint8_t *scan_blocks(struct pt_clock *clock, struct scan *scan,
                                                       const uint8_t *at, const uint8_t *end, bool timed)
{
    enum { PREFETCH_BYTES = 1024 };
    __m512i last_ip = _mm512_set1_epi64((int64_t)scan->last_ip);
    while (end - at >= BLOCK_BYTES && has_room(scan)) {
        __builtin_prefetch(at + PREFETCH_BYTES);
        struct packets packets = find_packets(at, timed);
        uint32_t marks = packets.tip, flow = packets.tnt | packets.tip;
        if (!packets.size)
            break;
        if (timed) {
            struct block_cycles cycles = find_cycles(at, &packets, scan->cycles != 0);
            if (clock->cycles + cycles.total >= clock->alarm_cycles)
                break;
            clock->cycles += cycles.total;
            marks |= cycles.ticks;
            put_cycles(scan, &cycles, marks);
        }
        if (flow | packets.cyc)
            clock->after_cyc = packets.cyc > flow;

        __m256i halved = _mm256_maskz_mov_epi8(packets.tnt, _mm256_srli_epi16(packets.headers, 1));
        __m256i counts = look_up(tnt_counts, halved);
        put_marks(scan, &packets, marks, running_sums(counts), &last_ip);
        put_tnts(scan, look_up(tnt_outcomes, halved), counts);
        at += packets.size;
    }
    scan->last_ip = (uint64_t)_mm_cvtsi128_si64(_mm512_castsi512_si128(last_ip));
    return at;
}

AVX512 const uint8_t *pt_scan_wide(struct pt_decoder *decoder, struct scan *scan, const uint8_t *at,
                                   const uint8_t *end)
{
    struct scan copy = *scan;
    if (decoder->options.timing == TIMING_CYCLES)
        at = scan_blocks(&decoder->clock, &copy, at, end, true);
    else if (!copy.cycles)
        at = scan_blocks(&decoder->clock, &copy, at, end, false);
    *scan = copy;
    return at;
}

#endif
