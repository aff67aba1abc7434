#include "trace/pt/columns.h"

#ifdef __x86_64__

#include "base/avx512.h"
#include "trace/pt/scan.h"

/* The size of the packet that would start at each byte, or 0. */
AVX512 static ALWAYS_INLINE __m512i packet_sizes(const uint8_t *at, bool with_cyc)
{
    const __m512i tip_sizes =
        _mm512_broadcast_i32x4(_mm_setr_epi8(0, 3, 5, 7, 7, 0, 9, 0, 0, 0, 0, 0, 0, 0, 0, 0));
    __m512i bytes = _mm512_loadu_si512(at);
    __mmask64 tip = _mm512_cmpeq_epi8_mask(bytes & bytes_of(TIP_OPCODE_MASK), bytes_of(TIP));
    __mmask64 single =
        _mm512_mask_cmpneq_epi8_mask(_mm512_testn_epi8_mask(bytes, bytes_of(1)), bytes, bytes_of(ESCAPE));
    __m512i sizes = _mm512_maskz_shuffle_epi8(tip, tip_sizes, _mm512_srli_epi16(bytes, 5) & bytes_of(7));
    sizes = _mm512_mask_mov_epi8(sizes, single, bytes_of(1));
    sizes = _mm512_mask_mov_epi8(sizes, _mm512_cmpeq_epi8_mask(bytes, bytes_of(MTC)), bytes_of(2));
    if (!with_cyc)
        return sizes;
    /* A CYC's second byte may be the start of an OVF, which cut it short. */
    __m512i second = _mm512_loadu_si512(at + 1), low = bytes & bytes_of(7);
    __mmask64 escaped = _mm512_cmpeq_epi8_mask(second, bytes_of(ESCAPE));
    __mmask64 overflow = _mm512_mask_cmpeq_epi8_mask(escaped, _mm512_loadu_si512(at + 2), bytes_of(0xf3));
    __mmask64 ends = _mm512_mask_testn_epi8_mask(~overflow, second, bytes_of(0x81));
    sizes = _mm512_mask_mov_epi8(sizes, _mm512_cmpeq_epi8_mask(low, bytes_of(3)), bytes_of(1));
    return _mm512_mask_mov_epi8(sizes, _mm512_mask_cmpeq_epi8_mask(ends, low, bytes_of(7)), bytes_of(2));
}

/* Leaves each TIP's payload in place of its address, and returns their number. */
AVX512 static ALWAYS_INLINE size_t split_blocks(struct pt_columns *columns, const uint8_t *at,
                                                const uint8_t *end, size_t wanted, bool with_cyc)
{
    size_t count = 0, tips = 0;
    __m512i entry = _mm512_setzero_si512();
    for (bool more = true; more && count < wanted && end - at >= 2 * VECTOR_BYTES; at += VECTOR_BYTES) {
        __builtin_prefetch(at + PT_PREFETCH_BYTES);
        __m512i sizes = packet_sizes(at, with_cyc);
        struct block_packets block = find_packets(sizes, &entry);
        __m512i headers = _mm512_permutexvar_epi8(block.starts, _mm512_loadu_si512(at));
        _mm512_storeu_si512(columns->headers + count, headers);
        _mm512_storeu_si512(columns->sizes + count, _mm512_permutexvar_epi8(block.starts, sizes));
        _mm512_storeu_si512(columns->seconds + count,
                            _mm512_permutexvar_epi8(block.starts, _mm512_loadu_si512(at + 1)));
        __mmask64 is_tip = _bzhi_u64(
            _mm512_cmpeq_epi8_mask(headers & bytes_of(TIP_OPCODE_MASK), bytes_of(TIP)), block.count);
        _mm512_storeu_si512(columns->tip_headers + tips, _mm512_maskz_compress_epi8(is_tip, headers));
        gather_payloads(at, block.starts, is_tip, columns->addresses + tips);
        count += block.count;
        tips += (size_t)__builtin_popcountll(is_tip);
        more = block.end >= VECTOR_BYTES;
    }
    _mm512_storeu_si512(columns->headers + count, bytes_of(PAD));
    columns->count = count;
    return tips;
}

/* Lets each address take the bits that it keeps from the one `earlier` gives. */
#define INHERIT(earlier)                                                                                     \
    do {                                                                                                     \
        addresses |=                                                                                         \
            kept & _mm512_alignr_epi64(addresses, _mm512_setzero_si512(), VECTOR_WORDS - (earlier));         \
        kept &= _mm512_alignr_epi64(kept, _mm512_set1_epi64(-1), VECTOR_WORDS - (earlier));                  \
    } while (0)

AVX512 static ALWAYS_INLINE void decompress(struct pt_columns *columns, size_t tips, uint64_t last_ip)
{
    enum { SIGN_EXTENDED = 3 };
    const __m512i replaced = _mm512_setr_epi64(0, 0xffff, 0xffffffff, -1, 0xffffffffffff, 0, -1, 0);
    __m512i last = _mm512_set1_epi64((int64_t)last_ip);
    for (size_t i = 0; i < tips; i += VECTOR_WORDS) {
        __m512i forms = _mm512_srli_epi64(words_from_bytes(columns->tip_headers + i), 5);
        __m512i payloads = _mm512_loadu_si512(columns->addresses + i);
        __mmask8 extends = _mm512_cmpeq_epi64_mask(forms, _mm512_set1_epi64(SIGN_EXTENDED));
        payloads = _mm512_mask_srai_epi64(payloads, extends, _mm512_slli_epi64(payloads, 16), 16);
        __m512i given = _mm512_permutexvar_epi64(forms, replaced);
        __m512i addresses = payloads & given, kept = ~given;
        INHERIT(1);
        INHERIT(2);
        INHERIT(4);
        addresses |= kept & last;
        _mm512_storeu_si512(columns->addresses + i, addresses);
        last = _mm512_permutexvar_epi64(_mm512_set1_epi64(VECTOR_WORDS - 1), addresses);
    }
}

AVX512 void pt_columns_read(struct pt_columns *columns, const uint8_t *at, const uint8_t *end, size_t wanted,
                            uint64_t last_ip, bool with_cyc)
{
    size_t tips = with_cyc ? split_blocks(columns, at, end, wanted, true)
                           : split_blocks(columns, at, end, wanted, false);
    decompress(columns, tips, last_ip);
}

#endif
