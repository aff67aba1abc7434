/* Packets, frames and the fast loops, each against the specification or the plain way. */
#include "base/cpu.h"
#include "coresight/support/etm_writer.h"
#include "support/test.h"
#include "trace/coresight/dump.h"
#include "trace/coresight/frames.h"
#include "trace/coresight/wide.h"

static const struct etm_config etmv4 = { .cycle_counts_commit = true,
                                         .conditionals = true,
                                         .vmid_size = 1,
                                         .context_id_size = 4,
                                         .speculation_depth = 40 };
static const struct etm_config ete = { .ete = true, .vmid_size = 4, .context_id_size = 4 };

static const struct {
    const struct etm_config *config;
    const char *hex, *text;
} cases[] = {
    { &etmv4, "00 00 00 00 00 00 00 00 00 00 00 80", "A-SYNC" },
    { &etmv4, "00 03 00 05 04 07", "DISCARD; OVERFLOW; TRACE-ON; EXCEPTION-RETURN" },
    { &etmv4, "f6 da fb dc d6 f5", "ATOMS N; ATOMS NE; ATOMS EEN; ATOMS NEEE; ATOMS NENEN; ATOMS NEEEE" },
    { &etmv4, "c0 e1", "ATOMS EEEE; ATOMS EEEEN" },
    { &etmv4, "9d 01 02 03 04 05 06 07 08 95 7f 95 80 ff 9a 00 00 00 00",
      "ADDRESS 0x807060504030404; ADDRESS 0x8070605040305fc; ADDRESS 0x80706050403fe00; ADDRESS "
      "0x807060500000000" },
    { &etmv4, "9b 01 82 03 04 96 05 91",
      "ADDRESS 0x4038202 T32; ADDRESS 0x403820a T32; ADDRESS 0x4038202 T32" },
    { &etmv4, "95 01 01 00 90", "ADDRESS 0x4; TRACE-INFO depth=0; ADDRESS 0x0" },
    { &etmv4, "82 01 00 00 00 f1 09 39 30 00 00", "ADDRESS 0x4 EL1 AArch64 non-secure vmid=9 context=12345" },
    { &ete, "81 42 01 00 00 00 80", "CONTEXT EL2 AArch32 secure vmid=1; CONTEXT" },
    { &etmv4, "02 ff ff 01 03 05 10", "TIMESTAMP 32767; TIMESTAMP 32645" },
    { &etmv4, "02 80 80 80 80 80 80 80 80 80", "TIMESTAMP 9223372036854775808" },
    { &etmv4, "06 1d 06 5c 06 81 01",
      "EXCEPTION type=14; EXCEPTION type=14 at-branch-target; EXCEPTION type=32" },
    { &ete, "06 31 70 0a 0b", "EXCEPTION type=24; TRANSACTION-START; TRANSACTION-COMMIT" },
    { &etmv4, "01 0d 01 03 10 17 0c 25 0d f0 0e 02 81 01 0f 01",
      "TRACE-INFO depth=3; CYCLE-COUNT 19 commit=2; CYCLE-COUNT 21 commit=3; CYCLE-COUNT 16 commit=40; "
      "CYCLE-COUNT 145 commit=2; CYCLE-COUNT commit=1" },
    { &ete, "17 0e 05 0f", "CYCLE-COUNT 3; CYCLE-COUNT 5; CYCLE-COUNT" },
    { &etmv4, "2d 81 01 2e 02 2f 02", "COMMIT commit=129; CANCEL cancel=2; CANCEL cancel=2 mispredict" },
    { &etmv4, "32 37 3f", "MISPREDICT EE; CANCEL N cancel=1 mispredict; CANCEL E cancel=5 mispredict" },
    { &etmv4, "a5 01 03 a0 02 ac 07 af", "Q count=3 0x4; Q count=2 0x4; Q count=7; Q" },
    { &ete, "b4 02 b0 88 70 75",
      "SOURCE-ADDRESS 0x8; SOURCE-ADDRESS 0x8; TIMESTAMP-MARKER; IGNORE; EVENT mask=5" },
    { &ete, "09 01 ff 00 00 00 00 00 00 00", "INSTRUMENTATION 255" },
    { &etmv4, "41 52 00 68 81 00 00 f7", "CONDITIONAL; CONDITIONAL; CONDITIONAL; ATOMS E" },
    { &etmv4, "b0", "invalid" },
    { &etmv4, "00 00 80", "invalid" },
    { &ete, "07", "invalid" },
    { &ete, "41", "invalid" },
    { &ete, "93", "invalid" },
    { &ete, "ad", "invalid" },
};

static size_t parse_hex(const char *hex, uint8_t *bytes)
{
    size_t size = 0;
    for (char *end; *hex; hex = end)
        bytes[size++] = (uint8_t)strtoul(hex, &end, 16);
    return size;
}

/* Only zeros, and an exception before ETE's mark of no address, mean something when they are cut. */
static void check_cuts(struct etm_parser before, const uint8_t *bytes, const struct etm_packet *whole)
{
    for (size_t size = 1; size < whole->size && *bytes && whole->kind != ETM_EXCEPTION; size++) {
        struct etm_parser parser = before;
        struct etm_packet packet;
        assert_int_equal(etm_parse(&parser, bytes, size, &packet), ETM_INCOMPLETE);
    }
}

static void packets_read_as_specified(void **state)
{
    (void)state;
    static struct writer writer;
    for (size_t i = 0; i < LENGTH_OF(cases); i++) {
        uint8_t bytes[64];
        struct etm_parser parser = { .config = *cases[i].config };
        struct etm_packet packet;
        writer_start(&writer, NULL);
        for (size_t at = 0, size = parse_hex(cases[i].hex, bytes); at < size; at += packet.size) {
            struct etm_parser before = parser;
            write_string(&writer, at ? "; " : "");
            if (etm_parse(&parser, bytes + at, size - at, &packet) != ETM_OK) {
                write_string(&writer, "invalid");
                break;
            }
            etm_write_packet(&writer, &packet);
            check_cuts(before, bytes + at, &packet);
        }
        write_char(&writer, 0);
        assert_string_equal(writer.buffer, cases[i].text);
    }
}

static void frames_give_back_each_source(void **state)
{
    (void)state;
    enum { SIZE = 3000 };
    static uint8_t data[3][SIZE], unpacked[SIZE + FRAME_SLACK];
    for (uint64_t round = 0, seed = 1; round < 60; round++) {
        byte_list sources[3];
        for (size_t i = 0; i < 3; i++) {
            sources[i] = (byte_list){ data[i], SIZE, SIZE };
            for (size_t j = 0; j < SIZE; j++)
                data[i][j] = (uint8_t)random_next(&seed);
        }
        byte_list frames = frames_of(sources, 1 + round % 3, 0x20, false, &seed);
        struct deformatter deformatter = { .wanted = (uint8_t)(0x20 + round % 3), .wide = cpu_has_avx512() };
        uint8_t *out = unpacked;
        /* Fewer than four frames at a time keep to the portable loop. */
        for (size_t done = 0, all = frames.count / FRAME_BYTES; done < all;) {
            size_t count = 1 + random_below(&seed, round % 2 ? 3 : 100);
            done +=
                frames_unpack(&deformatter, frames.items + done * FRAME_BYTES, MIN(count, all - done), &out);
        }
        assert_int_equal(out - unpacked, SIZE);
        assert_memory_equal(unpacked, data[round % 3], SIZE);
        vec_free(&frames);
    }
}

static byte_list random_packets(uint64_t seed)
{
    static const uint8_t headers[] = { 0x90, 0x91, 0x92, 0x95, 0x95, 0x9a, 0x9d };
    struct etm_writer writer = { 0 };
    for (uint32_t share = random_below(&seed, 11); writer.bytes.count < 1000;) {
        bool is_atom = random_below(&seed, 10) < share;
        uint8_t header = is_atom ? (uint8_t)(0xc0 + random_below(&seed, 64))
                                 : headers[random_below(&seed, sizeof headers)];
        put_byte(&writer, header);
        unsigned payload = header == 0x9d ? 8 : header == 0x9a ? 4 : header == 0x95;
        for (unsigned i = 0; i < payload; i++)
            put_byte(&writer, random_next(&seed));
        if (header == 0x95 && *vec_last(&writer.bytes) & 0x80)
            put_byte(&writer, random_next(&seed));
    }
    for (int i = 0; i < 200; i++)
        put_byte(&writer, 0x04);
    return writer.bytes;
}

static void check_scan(const byte_list *bytes, bool wide)
{
    static struct trace_batch batch;
    struct scan scan = { .next = bytes->items,
                         .end = bytes->items + bytes->count - 2 * FRAME_SLACK,
                         .bits = batch.bits,
                         .bit_limit = BATCH_BITS,
                         .mark = batch.marks,
                         .mark_limit = batch.marks + BATCH_MARKS };
    if (wide && cpu_has_avx512())
        wide_scan(&scan);
    portable_scan(&scan);
    struct etm_parser parser = { .config = etmv4 };
    struct etm_packet packet;
    const struct trace_mark *mark = batch.marks;
    const uint8_t *next = bytes->items;
    uint32_t bit = 0;
    for (; !etm_parse(&parser, next, ETM_LONGEST_PACKET, &packet) && packet.kind != ETM_TRACE_ON;
         next += packet.size) {
        for (uint32_t i = 0; i < packet.atoms.count; i++, bit++)
            assert_int_equal(batch.bits[bit / 8] >> bit % 8 & 1, packet.atoms.bits >> i & 1);
        if (packet.has_address)
            assert_memory_equal(mark++, (&(struct trace_mark){ packet.address.value, bit, MARK_TARGET }),
                                sizeof *mark);
    }
    assert_true(scan.next == next && scan.mark == mark && scan.bit == bit);
    for (size_t age = 0; age < ETM_HISTORY; age++)
        assert_int_equal(scan.history[age], parser.history[age].value);
}

static void fast_loops_equal_the_parser(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        byte_list bytes = random_packets(seed);
        check_scan(&bytes, false);
        check_scan(&bytes, true);
        vec_free(&bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packets_read_as_specified),
        cmocka_unit_test(frames_give_back_each_source),
        cmocka_unit_test(fast_loops_equal_the_parser),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
