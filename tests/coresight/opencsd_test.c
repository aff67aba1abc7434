/* OpenCSD as the oracle: for random traces, and for which instructions take an atom and where they go. */
#include "base/cursor.h"
#include "coresight/support/simulation.h"
#include "isa/text.h"
#include "support/test.h"

#include <opencsd/c_api/opencsd_c_api.h>

/* OpenCSD leaks the wrapper of the output function, and some address elements. */
const char *__lsan_default_suppressions(void);
__attribute__((visibility("default"))) const char *__lsan_default_suppressions(void)
{
    return "leak:libopencsd";
}

static void add_decoder(dcd_tree_handle_t tree, const struct simulation *setup, uint32_t trace_id)
{
    ocsd_etmv4_cfg etm = { .reg_idr0 = setup->trcidr0,
                           .reg_idr1 = setup->trcidr1,
                           .reg_idr2 = setup->trcidr2,
                           .reg_idr8 = setup->speculation_depth,
                           .reg_configr = setup->trcconfigr,
                           .reg_traceidr = trace_id,
                           .arch_ver = ARCH_AA64,
                           .core_prof = profile_CortexA };
    ocsd_ete_cfg ete = { .reg_idr0 = etm.reg_idr0,
                         .reg_idr1 = etm.reg_idr1,
                         .reg_idr2 = etm.reg_idr2,
                         .reg_idr8 = etm.reg_idr8,
                         .reg_devarch = 0x47705a13,
                         .reg_configr = etm.reg_configr,
                         .reg_traceidr = trace_id,
                         .arch_ver = ARCH_AA64,
                         .core_prof = profile_CortexA };
    unsigned char id;
    assert_int_equal(ocsd_dt_create_decoder(tree, setup->ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
                                            OCSD_CREATE_FLG_FULL_DECODER, setup->ete ? (void *)&ete : &etm,
                                            &id),
                     OCSD_OK);
}

static void decode(const struct simulation *setup, uint64_t code_address, FnTraceElemIn take,
                   const void *context)
{
    dcd_tree_handle_t tree = ocsd_create_dcd_tree(
        setup->framed ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE, OCSD_DFRMTR_FRAME_MEM_ALIGN);
    for (uint32_t i = 0; i < setup->sources; i++)
        add_decoder(tree, setup, FIRST_TRACE_ID + i);
    ocsd_dt_set_gen_elem_outfn(tree, take, context);
    ocsd_dt_add_buffer_mem_acc(tree, code_address, OCSD_MEM_SPACE_ANY, (const uint8_t *)setup->code,
                               sizeof setup->code);
    uint32_t used;
    for (uint32_t at = 0; at < setup->trace.count; at += used)
        assert_true(OCSD_DATA_RESP_IS_CONT(ocsd_dt_process_data(
            tree, OCSD_OP_DATA, at, (uint32_t)setup->trace.count - at, setup->trace.items + at, &used)));
    ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
    ocsd_destroy_dcd_tree(tree);
}

struct decoded {
    uint64_t counts[CODE_WORDS], order[MOST_SOURCES];
};

static ocsd_datapath_resp_t count_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                          const ocsd_generic_trace_elem *element)
{
    (void)index;
    struct decoded *decoded = (struct decoded *)context;
    if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
        note_range(decoded->counts, &decoded->order[id - FIRST_TRACE_ID], element->st_addr, element->en_addr);
    return OCSD_RESP_CONT;
}

static void random_traces_agree(void **state)
{
    (void)state;
    static const struct count_tuning tunings[] = { { 0 }, { .piece_size = 48 }, { .plain = true } };
    for (uint64_t seed = 1000; seed < 1060; seed++) {
        struct simulation *simulation = simulate(seed, true);
        struct decoded decoded = { 0 };
        decode(simulation, CODE_ADDRESS, count_element, &decoded);
        if (memcmp(decoded.order, simulation->order, sizeof decoded.order) != 0)
            fail_msg("seed %lu: OpenCSD ran another path: ete %d stack %d depth %u", seed, simulation->ete,
                     simulation->return_stack, simulation->speculation_depth);
        struct taken_input *input = simulation_open(simulation, simulation->trace.count);
        for (size_t i = 0; i < LENGTH_OF(tunings); i++) {
            uint64_t counts[CODE_WORDS];
            assert_int_equal(count_input(input, tunings[i], counts, NULL), 0);
            assert_memory_equal(counts, decoded.counts, sizeof counts);
        }
        taken_input_close(input);
        simulation_free(simulation);
    }
}

/* Each slot of the code holds a random instruction and then barriers. Two E atoms from its start show whether
 * it takes an atom, and where it goes. */
enum { SLOT_WORDS = 4, SLOTS = CODE_WORDS / SLOT_WORDS, SLOTS_ADDRESS = 0x40000000 };

struct verdict {
    unsigned ranges;
    ocsd_generic_trace_elem first;
    uint64_t next;
};

struct verdicts {
    struct verdict slots[SLOTS];
    size_t count;
};

static ocsd_datapath_resp_t judge_element(const void *context, ocsd_trc_index_t index, uint8_t id,
                                          const ocsd_generic_trace_elem *element)
{
    (void)index, (void)id;
    struct verdicts *verdicts = (struct verdicts *)context;
    verdicts->count += element->elem_type == OCSD_GEN_TRC_ELEM_TRACE_ON;
    if (element->elem_type != OCSD_GEN_TRC_ELEM_INSTR_RANGE &&
        element->elem_type != OCSD_GEN_TRC_ELEM_ADDR_NACC)
        return OCSD_RESP_CONT;
    struct verdict *verdict = &verdicts->slots[verdicts->count - 1];
    if (verdict->ranges == 0)
        verdict->first = *element;
    if (verdict->ranges++ == 1)
        verdict->next = element->st_addr;
    return OCSD_RESP_CONT;
}

/* Half are near a branch's encoding, where chance alone would seldom land. T32 has its first halfword low. */
static uint32_t random_word(enum isa isa, uint64_t *seed)
{
    static const uint32_t near[][12] = {
        { 0xd61f0000, 0xd63f0000, 0xd65f03c0, 0xd69f03e0, 0xd71f0800, 0xd73f0c00, 0xd65f0bff, 0xd5033fdf,
          0xd503207f, 0xd5233060, 0xd5031000, 0xd61f081f },
        { 0xe12fff1e, 0xe12fff31, 0xe12fff21, 0xe8bd8010, 0xe49df004, 0xe79ff100, 0xe1a0f00e, 0xe25ef004,
          0xf57ff06f, 0xe320f003, 0xf8bd0a00, 0xe08ff100 },
        { 0x4770, 0x46f7, 0x4487, 0xbf30, 0xf000e8df, 0x8010e8bd, 0xfb04f85d, 0xf000f8df, 0x8f6ff3bf,
          0x8f04f3de, 0x8003f3af, 0xc000e9bd },
    };
    if (random_below(seed, 2))
        return (uint32_t)random_next(seed);
    uint32_t word = near[isa - ISA_A64][random_below(seed, 12)];
    for (uint32_t flips = random_below(seed, 4); flips; flips--)
        word ^= 1U << random_below(seed, 32);
    return word;
}

static void write_slots(struct simulation *setup, enum isa isa, uint64_t *seed)
{
    static const uint32_t barriers[] = { 0xd5033fdf, 0xf57ff06f, 0x8f6ff3bf };
    struct etm_writer writer = { 0 };
    put_sync(&writer, 0);
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        uint32_t *words = setup->code + slot * SLOT_WORDS, address = SLOTS_ADDRESS + slot * SLOT_WORDS * 4;
        words[0] = random_word(isa, seed);
        words[1] = words[2] = words[3] = barriers[isa - ISA_A64];
        bool thumb = isa == ISA_T32;
        const uint32_t packets[] = { 0x04,
                                     thumb ? 0x83 : 0x82,
                                     address >> (thumb ? 1 : 2) & 127,
                                     thumb ? address >> 8 : address >> 9 & 127,
                                     address >> 16,
                                     address >> 24,
                                     isa == ISA_A64 ? 0x10 : 0,
                                     0xdb };
        for (size_t i = 0; i < LENGTH_OF(packets); i++)
            put_byte(&writer, packets[i]);
    }
    setup->trace = writer.bytes;
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (!strncmp(text, *prefixes, strlen(*prefixes)))
            return true;
    return false;
}

/* Newer than OpenCSD 1.3.3, which the corpus covers instead; or UNPREDICTABLE with PC as the destination,
 * where it sees a branch. */
static bool is_excused(enum isa isa, const struct instruction_text *text)
{
    static const char *const a64[] = { "bc.", "retaasppc", "retabsppc", NULL };
    static const char *const a32[] = { "eret", "mul",  "mla",  "mls",   "um",    "sm",  "ldrh", "ldrs",
                                       "ldrd", "strh", "strd", "ldrex", "strex", "lda", "stl",  "swp",
                                       "movw", "movt", "tst",  "teq",   "cmp",   "cmn", NULL };
    static const char *const t32[] = { "le", "wls", "bxaut", "clrm", NULL };
    if (isa == ISA_T32 && !strncmp(text->operands, "pc, {", 5))
        return true; /* how CLRM reads outside the M profile */
    return starts_with_any(text->mnemonic, isa == ISA_A64 ? a64 : isa == ISA_A32 ? a32 : t32);
}

static bool agrees(const struct instruction *ours, const struct verdict *theirs)
{
    const ocsd_generic_trace_elem *range = &theirs->first;
    bool takes_atom = ours->branch != BRANCH_NONE && ours->branch != BRANCH_SYSCALL;
    if (takes_atom != (range->num_instr_range == 1))
        return false;
    if (!takes_atom)
        return true;
    if (range->en_addr - range->st_addr != ours->length ||
        ours->indirect != (range->last_i_type == OCSD_INSTR_BR_INDIRECT) ||
        (ours->branch == BRANCH_CALL) != (range->last_i_subtype == OCSD_S_INSTR_BR_LINK))
        return false;
    return range->last_i_type != OCSD_INSTR_BR || ours->target == theirs->next;
}

static unsigned compare_slots(const struct simulation *setup, enum isa isa, const struct verdicts *verdicts,
                              struct disassembler *disassembler, unsigned *branches)
{
    unsigned wrong = 0;
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        const uint32_t *word = &setup->code[slot * SLOT_WORDS];
        uint64_t address = SLOTS_ADDRESS + slot * SLOT_WORDS * 4;
        struct instruction ours;
        struct instruction_text text;
        assert_true(arm_decode(isa, (const uint8_t *)word, 4, address, &ours));
        *branches += ours.branch != BRANCH_NONE;
        /* What is no instruction never retires, so it does not matter. */
        if (agrees(&ours, &verdicts->slots[slot]) ||
            !disassemble(disassembler, isa, (const uint8_t *)word, 4, address, &ours, &text) ||
            is_excused(isa, &text))
            continue;
        print_error("%08x %s %s\n", *word, text.mnemonic, text.operands);
        wrong++;
    }
    return wrong;
}

static void instructions_agree(void **state)
{
    (void)state;
    static struct simulation setup = { .ete = true,
                                       .sources = 1,
                                       .trcconfigr = 1,
                                       .trcidr0 = 0x28000ea1,
                                       .trcidr1 = 0x4100fff0,
                                       .trcidr2 = 0x80000488 };
    static struct verdicts verdicts;
    struct disassembler *disassembler = disassembler_open(false);
    uint64_t seed = 1;
    unsigned wrong = 0, branches = 0;
    for (unsigned round = 0; round < 300; round++) {
        enum isa isa = ISA_A64 + round % 3;
        write_slots(&setup, isa, &seed);
        memset(&verdicts, 0, sizeof verdicts);
        decode(&setup, SLOTS_ADDRESS, judge_element, &verdicts);
        assert_int_equal(verdicts.count, SLOTS);
        wrong += compare_slots(&setup, isa, &verdicts, disassembler, &branches);
        vec_free(&setup.trace);
    }
    assert_false(disassembler_lacks_llvm(disassembler));
    disassembler_close(disassembler);
    assert_int_equal(wrong, 0);
    assert_true(branches > 30000);
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(random_traces_agree),
                                        cmocka_unit_test(instructions_agree) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
