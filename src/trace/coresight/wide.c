#include "trace/coresight/wide.h"

#include "base/cursor.h"
#include "trace/coresight/atom_formats.h"
#include "trace/coresight/frames.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WIDE __attribute__((target("avx512f,avx512bw,avx512vbmi,avx512vbmi2,bmi,bmi2,popcnt")))

/* NOLINTBEGIN(portability-simd-intrinsics): chosen at run time, beside portable loops */

enum { BLOCK = 64, LANES = 8, DOUBLINGS = 6 };

static bool cpu_is_wide(void)
{
    return __builtin_cpu_supports("avx512vbmi2") && __builtin_cpu_supports("avx512vbmi") &&
           __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("bmi2");
}

static WIDE size_t unpack_blocks(uint8_t id, const uint8_t *frames, size_t count, uint8_t **out)
{
    enum { FRAMES = BLOCK / FRAME_BYTES, PREFETCH = 2048 };
    const __mmask64 even = 0x5555555555555555, not_flags = 0x7fff7fff7fff7fff;
    const __m512i one = _mm512_set1_epi8(1), own_id = _mm512_set1_epi8((char)(id << 1 | 1));
    const __m512i flag_of_place = _mm512_broadcast_i32x4(_mm_setr_epi16(1, 2, 4, 8, 16, 32, 64, 128));
    uint8_t *next = *out;
    size_t done = 0;
    for (; count - done >= FRAMES; done += FRAMES) {
        __m512i block = _mm512_loadu_si512(frames + done * FRAME_BYTES);
        __builtin_prefetch((const void *)((uintptr_t)frames + done * FRAME_BYTES + PREFETCH));
        __mmask64 ids = _mm512_mask_test_epi8_mask(even, block, one);
        if (_mm512_mask_cmpneq_epi8_mask(ids, block, own_id))
            break;
        __m512i flags = _mm512_shuffle_epi8(block, _mm512_set1_epi8(FRAME_BYTES - 1));
        block = _mm512_mask_add_epi8(block, _mm512_test_epi8_mask(flags, flag_of_place), block, one);
        _mm512_storeu_si512(next, _mm512_maskz_compress_epi8(not_flags & ~ids, block));
        next += __builtin_popcountll(not_flags & ~ids);
    }
    *out = next;
    return done;
}

static WIDE ALWAYS_INLINE __m512i byte_numbers(void)
{
    const long long first = 0x0706050403020100, step = 0x0808080808080808;
    return _mm512_setr_epi64(first, first + step, first + 2 * step, first + 3 * step, first + 4 * step,
                             first + 5 * step, first + 6 * step, first + 7 * step);
}

/* As measure() in scan.c. */
static WIDE ALWAYS_INLINE __m512i packet_sizes(const uint8_t *bytes, __m512i block)
{
    static const uint8_t sizes[BLOCK] = {
        [HEADER_MATCH % BLOCK] = 1,  1, 1, [HEADER_SHORT % BLOCK] = 2, [HEADER_LONG32 % BLOCK] = 5,
        [HEADER_LONG64 % BLOCK] = 9,
    };
    const __m512i one = _mm512_set1_epi8(1);
    __m512i size =
        _mm512_maskz_permutex2var_epi8(_mm512_movepi8_mask(block), _mm512_loadu_si512(sizes), block, one);
    __mmask64 continued = _mm512_mask_cmpeq_epi8_mask(_mm512_movepi8_mask(_mm512_loadu_si512(bytes + 1)),
                                                      block, _mm512_set1_epi8((char)HEADER_SHORT));
    return _mm512_mask_add_epi8(size, continued, size, one);
}

/* Byte k of the result is where the kth packet from *entry starts. Each round doubles how many packets a jump
 * passes. A jump stays put at a packet of size 0 and past the block, which is where *entry ends up. */
static WIDE ALWAYS_INLINE __m512i packet_starts(__m512i sizes, __m512i *entry)
{
    static const __mmask64 takes_jump[DOUBLINGS] = { 0xaaaaaaaaaaaaaaaa, 0xcccccccccccccccc,
                                                     0xf0f0f0f0f0f0f0f0, 0xff00ff00ff00ff00,
                                                     0xffff0000ffff0000, 0xffffffff00000000 };
    const __m512i past = _mm512_add_epi8(byte_numbers(), _mm512_set1_epi8(BLOCK));
    __m512i jump = _mm512_add_epi8(byte_numbers(), sizes), starts = *entry;
#pragma GCC unroll 6
    for (unsigned round = 0; round < DOUBLINGS; round++) {
        starts = _mm512_mask2_permutex2var_epi8(jump, starts, takes_jump[round], past);
        jump = _mm512_permutex2var_epi8(jump, jump, past);
    }
    *entry = _mm512_permutex2var_epi8(jump, *entry, past);
    return starts;
}

/* By header. Only the last few of a packet's atoms can be N, so a byte holds those, the newest in bit 7. */
struct atom_tables {
    __m512i counts, last_not_taken;
};

static WIDE ALWAYS_INLINE struct atom_tables atom_tables(void)
{
#define COUNT(bits, count) count
#define LAST_NOT_TAKEN(bits, count) (uint8_t)((uint64_t)~(uint32_t)(bits) << 8 >> (count))
    static const uint8_t counts[BLOCK] = { ATOM_FORMATS(COUNT) },
                         lasts[BLOCK] = { ATOM_FORMATS(LAST_NOT_TAKEN) };
    return (struct atom_tables){ _mm512_loadu_si512(counts), _mm512_loadu_si512(lasts) };
}

/* Sixteen bytes from `first` on, each in a lane of its own. */
static WIDE ALWAYS_INLINE __m512i widen_to_32(__m512i bytes, unsigned first)
{
    __m512i places = _mm512_add_epi32(_mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15),
                                      _mm512_set1_epi32((int)first));
    return _mm512_maskz_permutexvar_epi8(0x1111111111111111, places, bytes);
}

/* Joins the patterns in pairs, which fit a word at any alignment, and appends those. */
static WIDE ALWAYS_INLINE void take_atoms(struct scan *scan, const struct atom_tables *tables,
                                          __m512i headers, __mmask64 atoms)
{
    unsigned packets = (unsigned)__builtin_popcountll(atoms);
    headers = _mm512_maskz_compress_epi8(atoms, headers);
    __m512i counts = _mm512_maskz_permutexvar_epi8(_bzhi_u64(UINT64_MAX, packets), headers, tables->counts);
    __m512i lasts = _mm512_permutexvar_epi8(headers, tables->last_not_taken);
    uint8_t *bits = scan->bits;
    uint64_t bit = scan->bit, pending = bit % 8 ? bits[bit / 8] : 0;
    for (unsigned first = 0; first < packets; first += 2 * LANES) {
        __m512i count = widen_to_32(counts, first), one = _mm512_set1_epi32(1),
                low = _mm512_set1_epi64(UINT32_MAX);
        __m512i not_taken = _mm512_srli_epi32(_mm512_sllv_epi32(widen_to_32(lasts, first), count), 8);
        __m512i pattern =
            _mm512_andnot_si512(not_taken, _mm512_sub_epi32(_mm512_sllv_epi32(one, count), one));
        __m512i older_count = _mm512_and_si512(count, low);
        uint64_t pairs[LANES], pair_counts[LANES];
        _mm512_storeu_si512(pairs,
                            _mm512_or_si512(_mm512_and_si512(pattern, low),
                                            _mm512_sllv_epi64(_mm512_srli_epi64(pattern, 32), older_count)));
        _mm512_storeu_si512(pair_counts, _mm512_add_epi64(older_count, _mm512_srli_epi64(count, 32)));
        /* Keeps the compiler from extracting each lane, which is slower than loading it. */
        __asm__("" : "+m"(pairs), "+m"(pair_counts));
#pragma GCC unroll 8
        for (unsigned i = 0; i < LANES; i++) {
            pending |= pairs[i] << bit % 8;
            store_u64(bits + bit / 8, pending);
            pending >>= (bit % 8 + pair_counts[i]) & 56;
            bit += pair_counts[i];
        }
    }
    scan->bit = (uint32_t)bit;
}

/* The number of atoms before each packet is the sum of its byte in `within` and its lane in `before`. */
struct atom_sums {
    __m512i within, before;
};

static WIDE ALWAYS_INLINE struct atom_sums sum_atoms(__m512i counts, uint32_t first_bit)
{
    const __m512i zero = _mm512_setzero_si512();
    __m512i within = _mm512_add_epi8(counts, _mm512_slli_epi64(counts, 8));
    within = _mm512_add_epi8(within, _mm512_slli_epi64(within, 16));
    within = _mm512_add_epi8(within, _mm512_slli_epi64(within, 32));
    __m512i before = _mm512_alignr_epi64(_mm512_srli_epi64(within, 56), _mm512_set1_epi64(first_bit), 7);
    before = _mm512_add_epi64(before, _mm512_alignr_epi64(before, zero, 7));
    before = _mm512_add_epi64(before, _mm512_alignr_epi64(before, zero, 6));
    before = _mm512_add_epi64(before, _mm512_alignr_epi64(before, zero, 4));
    return (struct atom_sums){ within, before };
}

/* Eight addresses, each as the bits that it gives, those that it keeps and the lane that it keeps them from.
 * A negative lane counts back from the newest of the history. */
struct address_lanes {
    __m512i given, kept, from;
};

enum { A_OR_B_AND_C = 0xf8 }; /* a truth table */

static WIDE ALWAYS_INLINE __m512i lane_numbers(void)
{
    return _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7);
}

/* Each lane of `starts` has its packet's offset in every byte. */
static WIDE ALWAYS_INLINE struct address_lanes read_addresses(const uint8_t *bytes, __m512i sizes,
                                                              __m512i starts)
{
    const __mmask64 lowest = 0x0101010101010101;
    __m512i block = _mm512_loadu_si512(bytes);
    __m512i payload =
        _mm512_permutex2var_epi8(block, _mm512_add_epi8(starts, _mm512_set1_epi64(0x0807060504030201)),
                                 _mm512_loadu_si512(bytes + BLOCK));
    __m512i size = _mm512_maskz_permutexvar_epi8(lowest, starts, sizes);
    __m512i form = _mm512_min_epu8(size, _mm512_set1_epi64(7));
    __m512i kept = _mm512_permutexvar_epi64(
        form, _mm512_setr_epi64(-1, -1, ~0x1ffLL, ~0x1ffffLL, -1, ~0xffffffffLL, -1, 0));
    __m512i second =
        _mm512_permutexvar_epi64(form, _mm512_setr_epi64(0, 0, 0, 0x1fe00, 0, 0xfe00, 0, 0xfe00));
    __m512i given = _mm512_and_si512(_mm512_slli_epi64(payload, 1), second);
    given = _mm512_ternarylogic_epi64(given, _mm512_slli_epi64(payload, 2), _mm512_set1_epi64(0x1fc),
                                      A_OR_B_AND_C);
    __m512i upper =
        _mm512_permutexvar_epi64(form, _mm512_setr_epi64(0, 0, 0, 0, 0, 0xffff0000, 0, ~0xffffLL));
    given = _mm512_andnot_si512(kept, _mm512_ternarylogic_epi64(given, payload, upper, A_OR_B_AND_C));
    __mmask8 matches = _mm512_cmpeq_epi64_mask(size, _mm512_set1_epi64(1));
    __m512i age =
        _mm512_maskz_and_epi64(matches, _mm512_permutexvar_epi8(starts, block), _mm512_set1_epi64(3));
    __m512i previous = _mm512_sub_epi64(lane_numbers(), _mm512_set1_epi64(1));
    return (struct address_lanes){ given, kept, _mm512_sub_epi64(previous, age) };
}

/* Folds each lane into the one it depends on, twice as far each round, until all depend on the history. */
static WIDE ALWAYS_INLINE __m512i resolve_addresses(struct address_lanes lanes, __m512i history)
{
#pragma GCC unroll 3
    for (unsigned reach = 1; reach < LANES; reach *= 2) {
        __mmask8 inside = _mm512_cmpge_epi64_mask(lanes.from, _mm512_setzero_si512());
        lanes.given = _mm512_mask_ternarylogic_epi64(
            lanes.given, inside, lanes.kept, _mm512_permutexvar_epi64(lanes.from, lanes.given), A_OR_B_AND_C);
        lanes.kept = _mm512_mask_and_epi64(lanes.kept, inside, lanes.kept,
                                           _mm512_permutexvar_epi64(lanes.from, lanes.kept));
        lanes.from = _mm512_mask_permutexvar_epi64(lanes.from, inside, lanes.from, lanes.from);
    }
    return _mm512_ternarylogic_epi64(lanes.given, lanes.kept, _mm512_permutexvar_epi64(lanes.from, history),
                                     A_OR_B_AND_C);
}

static WIDE ALWAYS_INLINE void store_marks(struct trace_mark *marks, __m512i addresses, __m512i bits)
{
    _Static_assert(sizeof *marks == 16 && offsetof(struct trace_mark, bit) == 8 && MARK_TARGET == 0,
                   "layout");
    _mm512_storeu_si512(
        marks, _mm512_permutex2var_epi64(addresses, _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11), bits));
    _mm512_storeu_si512(
        marks + LANES / 2,
        _mm512_permutex2var_epi64(addresses, _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15), bits));
}

struct block_packets {
    const uint8_t *bytes;
    __m512i sizes;  /* by byte */
    __m512i starts; /* by packet, as are the rest */
    __mmask64 addresses;
    struct atom_sums sums;
};

/* `history` has the newest address in its last lane. */
static WIDE ALWAYS_INLINE void take_addresses(struct scan *scan, const struct block_packets *block,
                                              __m512i *history)
{
    __m512i packets = _mm512_maskz_compress_epi8(block->addresses, byte_numbers());
    __m512i lane_of_byte = _mm512_srli_epi64(_mm512_and_si512(byte_numbers(), _mm512_set1_epi8(0x38)), 3);
    for (int left = __builtin_popcountll(block->addresses); left > 0; left -= LANES) {
        __m512i packet = _mm512_permutexvar_epi8(lane_of_byte, packets);
        packets = _mm512_alignr_epi64(packets, packets, 1);
        __m512i addresses = resolve_addresses(
            read_addresses(block->bytes, block->sizes, _mm512_permutexvar_epi8(packet, block->starts)),
            *history);
        __m512i bits =
            _mm512_add_epi64(_mm512_maskz_permutexvar_epi8(0x0101010101010101, packet, block->sums.within),
                             _mm512_permutexvar_epi64(_mm512_srli_epi64(packet, 3), block->sums.before));
        store_marks(scan->mark, addresses, bits);
        int count = MIN(left, LANES);
        scan->mark += count;
        *history = _mm512_permutex2var_epi64(
            *history, _mm512_add_epi64(lane_numbers(), _mm512_set1_epi64(count)), addresses);
    }
}

static bool has_block(const struct scan *scan)
{
    return scan->end - scan->next >= BLOCK && scan->mark_limit - scan->mark >= BLOCK &&
           scan->bit + BLOCK * ETM_MOST_ATOMS < scan->bit_limit;
}

static WIDE void scan_blocks(struct scan *result)
{
    struct scan scan = *result;
    const struct atom_tables tables = atom_tables();
    const __m512i block_size = _mm512_set1_epi8(BLOCK), reversed = _mm512_setr_epi64(0, 0, 0, 0, 0, 2, 1, 0);
    __m512i history = _mm512_permutexvar_epi64(reversed, _mm512_maskz_loadu_epi64(7, result->history));
    __m512i entry = _mm512_setzero_si512();
    unsigned end;
    do {
        struct block_packets block = { .bytes = scan.next };
        __m512i bytes = _mm512_loadu_si512(scan.next);
        block.sizes = packet_sizes(scan.next, bytes);
        block.starts = packet_starts(block.sizes, &entry);
        __mmask64 packets = _mm512_cmplt_epu8_mask(block.starts, _mm512_min_epu8(entry, block_size));
        __m512i headers = _mm512_permutexvar_epi8(block.starts, bytes);
        __mmask64 atoms =
            _mm512_mask_cmpge_epu8_mask(packets, headers, _mm512_set1_epi8((char)ETM_FIRST_ATOM_HEADER));
        block.addresses = packets & ~atoms;
        block.sums = sum_atoms(_mm512_maskz_permutexvar_epi8(atoms, headers, tables.counts), scan.bit);
        take_addresses(&scan, &block, &history);
        take_atoms(&scan, &tables, headers, atoms);
        end = (uint8_t)_mm512_cvtsi512_si32(entry);
        entry = _mm512_sub_epi8(entry, block_size);
        scan.next += BLOCK;
    } while (end >= BLOCK && has_block(&scan));
    scan.next += (ptrdiff_t)end - BLOCK;
    *result = scan;
    _mm512_mask_storeu_epi64(result->history, 7,
                             _mm512_permutexvar_epi64(_mm512_setr_epi64(7, 6, 5, 0, 0, 0, 0, 0), history));
}

/* NOLINTEND(portability-simd-intrinsics) */

size_t wide_unpack(uint8_t id, const uint8_t *frames, size_t count, uint8_t **out)
{
    return cpu_is_wide() ? unpack_blocks(id, frames, count, out) : 0;
}

void wide_scan(struct scan *scan)
{
    if (cpu_is_wide() && has_block(scan))
        scan_blocks(scan);
}

#else

size_t wide_unpack(uint8_t id, const uint8_t *frames, size_t count, uint8_t **out)
{
    (void)id, (void)frames, (void)count, (void)out;
    return 0;
}

void wide_scan(struct scan *scan)
{
    (void)scan;
}

#endif
