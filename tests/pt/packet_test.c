/* The packet parser against libipt's, on random bytes and on captures from hardware. */
#include "pt/support/hex.h"
#include "pt/support/libipt.h"
#include "support/perf_builder.h"
#include "support/test.h"
#include "trace/pt/dump.h"
#include "trace/pt/errata.h"
#include "trace/pt/reader.h"

static uint64_t oldest_first(const struct pt_packet_tnt *tnt)
{
    uint64_t bits = 0;
    for (unsigned i = 0; i < tnt->bit_size; i++)
        bits |= (tnt->payload >> (tnt->bit_size - 1 - i) & 1) << i;
    return bits;
}

static struct pt_packet packet_of(enum pt_kind kind, uint64_t payload, unsigned detail)
{
    return (struct pt_packet){ .kind = (uint8_t)kind, .payload = payload, .detail = (uint16_t)detail };
}

static struct pt_packet translate_mode(const struct pt_packet_mode *mode)
{
    static const uint8_t widths[] = { [ptem_16bit] = 16, [ptem_32bit] = 32, [ptem_64bit] = 64 };
    if (mode->leaf == pt_mol_exec)
        return packet_of(PT_MODE_EXEC, widths[pt_get_exec_mode(&mode->bits.exec)], 0);
    return packet_of(PT_MODE_TSX, mode->bits.tsx.intx | mode->bits.tsx.abrt * 2U, 0);
}

/* libipt's packet in taken's terms, with only the fields that both keep whole. */
static struct pt_packet translate(const struct ipt_packet *theirs)
{
    static const uint8_t kinds[] = {
        [ppt_pad] = PT_PAD,         [ppt_psb] = PT_PSB,        [ppt_psbend] = PT_PSBEND,
        [ppt_ovf] = PT_OVF,         [ppt_stop] = PT_TRACESTOP, [ppt_tip] = PT_TIP,
        [ppt_fup] = PT_FUP,         [ppt_exstop] = PT_EXSTOP,  [ppt_tip_pge] = PT_TIP_PGE,
        [ppt_tip_pgd] = PT_TIP_PGD, [ppt_pwre] = PT_PWRE,      [ppt_pwrx] = PT_PWRX,
    };
    const __typeof__(theirs->payload) *fields = &theirs->payload;
    switch (theirs->type) {
    case ppt_tnt_8:
    case ppt_tnt_64:
        return packet_of(PT_TNT, oldest_first(&fields->tnt), fields->tnt.bit_size);
    case ppt_tip:
    case ppt_tip_pge:
    case ppt_tip_pgd:
    case ppt_fup:
        return packet_of(kinds[theirs->type], fields->ip.ip, fields->ip.ipc);
    case ppt_mode:
        return translate_mode(&fields->mode);
    case ppt_pip:
        return packet_of(PT_PIP, fields->pip.cr3 >> 4 | fields->pip.nr, 0);
    case ppt_vmcs:
        return packet_of(PT_VMCS, fields->vmcs.base >> 12, 0);
    case ppt_cbr:
        return packet_of(PT_CBR, fields->cbr.ratio, 0);
    case ppt_tsc:
        return packet_of(PT_TSC, fields->tsc.tsc, 0);
    case ppt_tma:
        return packet_of(PT_TMA, fields->tma.ctc, fields->tma.fc);
    case ppt_mtc:
        return packet_of(PT_MTC, fields->mtc.ctc, 0);
    case ppt_cyc:
        return packet_of(PT_CYC, fields->cyc.value, 0);
    case ppt_mnt:
        return packet_of(PT_MNT, fields->mnt.payload, 0);
    case ppt_mwait:
        return packet_of(PT_MWAIT, (uint64_t)fields->mwait.ext << 32 | fields->mwait.hints, 0);
    case ppt_ptw:
        return packet_of(PT_PTW, fields->ptw.payload, (unsigned)pt_ptw_size(fields->ptw.plc));
    case ppt_pwre:
        return packet_of(PT_PWRE, fields->pwre.state * 0x1000U | fields->pwre.sub_state * 0x100U, 0);
    case ppt_pwrx:
        return packet_of(PT_PWRX, fields->pwrx.last * 0x10U | fields->pwrx.deepest, 0);
    default:
        return packet_of(kinds[theirs->type], 0, 0);
    }
}

static void assert_same_packet(struct pt_packet ours, const struct ipt_packet *theirs)
{
    static const uint64_t ignored_bits[PT_KINDS] = {
        [PT_CBR] = 0xff00, [PT_PWRE] = 0xff, [PT_PWRX] = UINT64_MAX << 8
    };
    struct pt_packet expected = translate(theirs);
    assert_int_equal(ours.kind, expected.kind);
    assert_int_equal(ours.size, theirs->size);
    assert_int_equal(ours.payload & ~ignored_bits[ours.kind], expected.payload);
    if (ours.kind != PT_MODE_EXEC)
        assert_int_equal(ours.detail, expected.detail);
    assert_int_equal(ours.has_fup, (theirs->type == ppt_ptw && theirs->payload.ptw.ip) ||
                                       (theirs->type == ppt_exstop && theirs->payload.exstop.ip));
}

static int libipt_read(const uint8_t *bytes, size_t size, struct ipt_packet *packet)
{
    struct pt_config config = { .size = sizeof config,
                                .begin = (uint8_t *)bytes,
                                .end = (uint8_t *)bytes + size };
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(&config);
    assert_int_equal(pt_pkt_sync_set(decoder, 0), 0);
    int status = pt_pkt_next(decoder, packet, sizeof *packet);
    pt_pkt_free_decoder(decoder);
    return status;
}

static bool newer_than_libipt(enum pt_kind kind)
{
    return kind >= PT_BBP && kind <= PT_TRIG;
}

/* libipt reads these, and leaves it to its later layers to refuse them. */
static bool is_meaningless(const struct ipt_packet *packet, const uint8_t *bytes)
{
    return (packet->type == ppt_mode && (bytes[1] & 3) == 3) || (packet->type == ppt_tma && bytes[4]) ||
           (packet->type == ppt_cyc && packet->size > 9);
}

static void every_opcode_with_random_payloads_agrees_with_libipt(void **state)
{
    (void)state;
    uint64_t seed = 1;
    bool seen[PT_KINDS] = { 0 };
    for (unsigned round = 0; round < 200 * 512; round++) {
        uint8_t bytes[PT_LONGEST_PACKET];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = random_below(&seed, 3) ? (uint8_t)random_next(&seed)
                                              : (uint8_t[]){ 0, 1, 0x88 }[random_below(&seed, 3)];
        if (round % 512 == 0x182 && round % 3)
            memcpy(bytes, pt_psb_bytes, sizeof bytes);
        bytes[0] = round & 256 ? 0x02 : (uint8_t)round;
        bytes[1] = round & 256 ? (uint8_t)round : bytes[1];

        struct pt_packet ours, cut;
        struct ipt_packet theirs;
        bool valid = libipt_read(bytes, sizeof bytes, &theirs) > 0 && !is_meaningless(&theirs, bytes);
        if (pt_packet_read(&(struct pt_parser){ 0 }, bytes, sizeof bytes, &ours) != PT_OK) {
            assert_false(valid);
            continue;
        }
        seen[ours.kind] = true;
        assert_int_equal(valid, !newer_than_libipt(ours.kind));
        if (valid)
            assert_same_packet(ours, &theirs);
        for (size_t size = 1; size < ours.size; size++)
            assert_int_equal(pt_packet_read(&(struct pt_parser){ 0 }, bytes, size, &cut), PT_TRUNCATED);
    }
    for (int kind = 0; kind < PT_KINDS; kind++)
        assert_int_equal(seen[kind], kind != PT_BIP && kind != PT_SPOILT);
}

static void errata_include_those_that_libipt_knows(void **state)
{
    (void)state;
    unsigned known = 0;
    for (unsigned model = 0; model < 256; model++) {
        struct pt_errata theirs;
        if (pt_cpu_errata(&theirs, &(struct pt_cpu){ pcv_intel, 6, (uint8_t)model, 0 }) < 0)
            continue;
        uint32_t expected =
            theirs.bdm70 * ERRATUM_BDM70 | theirs.bdm64 * ERRATUM_BDM64 | theirs.skd007 * ERRATUM_SKD007 |
            theirs.skd010 * ERRATUM_SKD010 | theirs.skd022 * ERRATUM_SKD022 | theirs.skl014 * ERRATUM_SKL014 |
            theirs.apl11 * ERRATUM_APL11 | theirs.apl12 * ERRATUM_APL12 | theirs.skz84 * ERRATUM_SKZ84;
        assert_int_equal(pt_errata_of(&(struct cpu_identity){ .family = 6, .model = model }) & expected,
                         expected);
        known += expected != 0;
    }
    assert_true(known > 20);
}

static void the_dump_names_every_packet_and_skip(void **state)
{
    (void)state;
    struct hex_trace trace;
    hex_trace_parse(&trace,
                    "06 PSB 02733412000500 0243030100000000 9905 7d000000000080 END 000000 1c 2d3412 01 "
                    "029201000000 026381 0c01000000 9922 c9 / PSB 4d00");
    static struct writer writer;
    writer_start(&writer, stdout);
    assert_int_equal(pt_dump_stream(&trace.recording, &trace.stream, &writer), 4);
    write_char(&writer, 0);
    assert_string_equal(writer.buffer,
                        "         0: 06                                no PSB yet: 1 bytes skipped\n"
                        "         1: 02 82 02 82 02 82 02 82 02 82 02+ PSB\n"
                        "        11: 02 73 34 12 00 05 00              TMA ctc=0x1234 fc=0x5\n"
                        "        18: 02 43 03 01 00 00 00 00           PIP cr3=0x1020 guest\n"
                        "        20: 99 05                             MODE.Exec 64-bit IF\n"
                        "        22: 7d 00 00 00 00 00 80              FUP 0xffff800000000000\n"
                        "        29: 02 23                             PSBEND\n"
                        "        2b: 00 00 00                          PAD\n"
                        "        2e: 1c                                TNT TTN\n"
                        "        2f: 2d 34 12                          TIP 0xffff800000001234\n"
                        "        32: 01                                TIP.PGD no IP\n"
                        "        33: 02 92 01 00 00 00                 PTW 0x1 size=0x4 with FUP\n"
                        "        39: 02 63 81                          BBP type=0x1 size=0x4\n"
                        "        3c: 0c 01 00 00 00                    BIP 0x1 id=0x1\n"
                        "        41: 99 22                             MODE.TSX aborted\n"
                        "        43: c9                                bad packet: 1 bytes skipped\n"
                        "trace was lost here\n"
                        "        44: 02 82 02 82 02 82 02 82 02 82 02+ PSB\n"
                        "        54: 4d 00                             packet cut short: 2 bytes skipped\n");
}

/* The totals that the corpus publishes; 0 where it gives none. */
static const struct capture {
    const char *name;
    bool raw;
    uint64_t packets, psbs, tips, bits, cycs, enables;
} captures[] = {
    { "pt/perf.data.intel_pt-4.14", false, .psbs = 10, .tips = 12039, .bits = 377248 },
    { "pt/perf.data.piped.intel_pt-4.14", false, .psbs = 10, .tips = 11878, .bits = 376867 },
    { "pt/skylake-cyc.pt", true, .packets = 1096, .cycs = 545, .enables = 3 },
    { "pt/keeper.pt", true, .packets = 5970, .tips = 1377, .bits = 21391 },
    { "pt/broadwell.pt", true, .packets = 86, .tips = 9, .bits = 167 },
};

static void count_packets(const struct trace_stream *stream, struct capture *totals)
{
    struct pt_reader reader = pt_reader_at(stream, (struct stream_position){ 0 }, 0);
    assert_true(pt_reader_find_psb(&reader, UINT64_MAX));
    for (struct pt_reader at = reader; pt_reader_left(&reader); at = reader) {
        struct pt_packet packet;
        struct ipt_packet theirs;
        assert_int_equal(pt_reader_next(&reader, &packet), PT_OK);
        if (libipt_read(pt_reader_bytes(&at), pt_reader_left(&at), &theirs) != -pte_eos)
            assert_same_packet(packet, &theirs);
        totals->packets += packet.kind != PT_PAD;
        totals->psbs += packet.kind == PT_PSB;
        totals->tips += packet.kind == PT_TIP;
        totals->cycs += packet.kind == PT_CYC;
        totals->enables += packet.kind == PT_TIP_PGE;
        totals->bits += packet.kind == PT_TNT ? packet.detail : 0;
    }
}

static uint64_t occurrences(const char *text, const char *word)
{
    uint64_t count = 0;
    for (; *text; text++)
        count += *text == *word && !strncmp(text, word, strlen(word));
    return count;
}

static void check_batches(const struct recording *recording, const struct capture *totals)
{
    for (enum timing timing = TIMING_EVENTS; timing <= TIMING_FULL; timing++) {
        const struct decode_options options = { .timing = timing };
        char *whole = batches_as_text(recording, &options, UINT64_MAX),
             *split = batches_as_text(recording, &options, 1000);
        assert_true(!strcmp(whole, split));
        assert_int_equal(occurrences(whole, "T") + occurrences(whole, "N"), totals->bits);
        assert_int_equal(occurrences(whole, "->"), totals->tips);
        assert_int_equal(occurrences(whole, "sync") - occurrences(whole, "async"), totals->psbs);
        assert_int_equal(occurrences(whole, "("), 0);
        free(whole);
        free(split);
    }
}

static void captures_from_hardware_give_their_published_totals(void **state)
{
    (void)state;
    for (const struct capture *capture = captures; capture < captures + LENGTH_OF(captures); capture++) {
        const char *path = corpus_path(capture->name);
        struct taken_input_options options = { .size = sizeof options,
                                               .raw = capture->raw ? TAKEN_RAW_PT : TAKEN_RAW_NONE };
        struct opened opened;
        struct taken_error err;
        struct capture totals = { 0 };
        warnings_init(&opened.warnings);
        assert_true(recording_open(&opened.recording, path, &options, &opened.warnings, &err));
        vec_each(stream, &opened.recording.streams)
            count_packets(stream, &totals);
        assert_int_equal(totals.tips, capture->tips);
        assert_int_equal(totals.bits, capture->bits);
        assert_int_equal(capture->raw ? totals.packets : totals.psbs,
                         capture->raw ? capture->packets : capture->psbs);
        assert_true(!capture->cycs || (totals.cycs == capture->cycs && totals.enables == capture->enables));
        check_batches(&opened.recording, &totals);
        opened_close(&opened);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_opcode_with_random_payloads_agrees_with_libipt),
        cmocka_unit_test(errata_include_those_that_libipt_knows),
        cmocka_unit_test(the_dump_names_every_packet_and_skip),
        cmocka_unit_test(captures_from_hardware_give_their_published_totals),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
