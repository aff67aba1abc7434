#include "pt/support/tracer.h"

#include "base/macros.h"
#include "support/test.h"

static bool one_in(struct tracer *tracer, uint32_t odds)
{
    return !random_below(&tracer->seed, odds);
}

static void put(struct tracer *tracer, struct ipt_packet packet)
{
    uint8_t bytes[32] = { 0 };
    struct pt_encoder *encoder = pt_alloc_encoder(
        &(struct pt_config){ .size = sizeof(struct pt_config), .begin = bytes, .end = bytes + sizeof bytes });
    int size = pt_enc_next(encoder, &packet);
    pt_free_encoder(encoder);
    assert_true(size > 0);
    size_t pads = one_in(tracer, 16) ? random_below(&tracer->seed, 8) : 0;
    assert_true(vec_append(&tracer->bytes, bytes, (size_t)size + pads));
}

static void put_cyc(struct tracer *tracer)
{
    if (!(tracer->features & WITH_CYC) || !tracer->unreported_cycles)
        return;
    put(tracer, (struct ipt_packet){ ppt_cyc, .payload.cyc.value = tracer->unreported_cycles });
    tracer->unplaced_cycles += tracer->enabled ? tracer->unreported_cycles : 0;
    tracer->unreported_cycles = 0;
}

static void place_cycles(struct tracer *tracer)
{
    tracer->traced_cycles += tracer->unplaced_cycles;
    tracer->unplaced_cycles = 0;
}

/* Mostly the shortest form. */
static enum pt_ip_compression choose_compression(struct tracer *tracer, uint64_t ip)
{
    uint64_t changed = ip ^ tracer->last_ip;
    if (!ip)
        return pt_ipc_suppressed;
    if (changed >> 16 == 0 && !one_in(tracer, 8))
        return pt_ipc_update_16;
    if (changed >> 32 == 0 && !one_in(tracer, 4))
        return pt_ipc_update_32;
    if (changed >> 48 == 0 && one_in(tracer, 3))
        return pt_ipc_update_48;
    return one_in(tracer, 4) ? pt_ipc_full : pt_ipc_sext_48;
}

static void put_ip(struct tracer *tracer, enum pt_packet_type type, uint64_t ip)
{
    put(tracer, (struct ipt_packet){ type, .payload.ip = { choose_compression(tracer, ip), ip } });
    tracer->last_ip = ip ? ip : tracer->last_ip;
    place_cycles(tracer);
}

/* libipt does not take the last IP from a FUP that an erratum made. */
static void put_stray_fup(struct tracer *tracer, uint64_t ip)
{
    put_ip(tracer, ppt_fup, ip);
    tracer->last_ip = 0;
}

static void put_mode_exec(struct tracer *tracer, enum isa isa)
{
    struct pt_packet_mode_exec bits = pt_set_exec_mode(isa == ISA_X86_64 ? ptem_64bit : ptem_32bit);
    put(tracer, (struct ipt_packet){ ppt_mode, .payload.mode = { pt_mol_exec, .bits.exec = bits } });
    tracer->isa = isa;
}

static void put_mode_tsx(struct tracer *tracer, bool aborted)
{
    struct pt_packet_mode_tsx bits = { .intx = tracer->in_transaction, .abrt = aborted };
    put(tracer, (struct ipt_packet){ ppt_mode, .payload.mode = { pt_mol_tsx, .bits.tsx = bits } });
}

static uint64_t mtc_now(const struct tracer *tracer)
{
    return tracer->tsc / TSC_PER_CRYSTAL_TICK >> MTC_PERIOD;
}

void tracer_start(struct tracer *tracer, uint32_t features, uint64_t seed)
{
    *tracer = (struct tracer){ .features = features, .seed = seed, .tsc = 5000000000, .ratio = 30 };
    tracer_psb(tracer, 0);
}

void tracer_free(struct tracer *tracer)
{
    vec_free(&tracer->bytes);
    vec_free(&tracer->psb_offsets);
}

void tracer_spend(struct tracer *tracer, uint64_t cycles)
{
    while (cycles--) {
        tracer->unreported_cycles++;
        tracer->tsc_fraction += NOMINAL_RATIO;
        tracer->tsc += tracer->tsc_fraction / tracer->ratio;
        tracer->tsc_fraction %= tracer->ratio;
        if (tracer->features & WITH_MTC && tracer->last_mtc < mtc_now(tracer)) {
            tracer->last_mtc = mtc_now(tracer);
            put_cyc(tracer);
            put(tracer, (struct ipt_packet){ ppt_mtc, .payload.mtc.ctc = (uint8_t)tracer->last_mtc });
        }
    }
}

void tracer_change_frequency(struct tracer *tracer, uint8_t ratio)
{
    tracer_flush(tracer);
    put_cyc(tracer);
    tracer->ratio = ratio;
    put(tracer, (struct ipt_packet){ ppt_cbr, .payload.cbr.ratio = ratio });
}

void tracer_tell_time(struct tracer *tracer)
{
    struct pt_packet_tma alignment = { (uint16_t)(tracer->tsc / TSC_PER_CRYSTAL_TICK),
                                       (uint16_t)(tracer->tsc % TSC_PER_CRYSTAL_TICK) };
    /* Cycles held back over a TSC make the clock run ahead, which could move a switch. */
    if (tracer->features & WITH_TWO_PROCESSES || one_in(tracer, 2))
        put_cyc(tracer);
    put(tracer, (struct ipt_packet){ ppt_tsc, .payload.tsc.tsc = tracer->tsc });
    if (tracer->features & WITH_MTC)
        put(tracer, (struct ipt_packet){ ppt_tma, .payload.tma = alignment });
    tracer->last_mtc = mtc_now(tracer);
}

void tracer_flush(struct tracer *tracer)
{
    if (!tracer->tnt.bit_size)
        return;
    put_cyc(tracer);
    bool is_long = tracer->tnt.bit_size > 6 || (tracer->features & WITH_LONG_TNT && one_in(tracer, 8));
    put(tracer, (struct ipt_packet){ is_long ? ppt_tnt_64 : ppt_tnt_8, .payload.tnt = tracer->tnt });
    place_cycles(tracer);
    for (unsigned i = 0; i < tracer->deferred_count; i++)
        put_ip(tracer, ppt_tip, tracer->deferred[i]);
    tracer->tnt = (struct pt_packet_tnt){ 0 };
    tracer->deferred_count = 0;
}

void tracer_outcome(struct tracer *tracer, bool taken)
{
    tracer->tnt.payload = tracer->tnt.payload << 1 | taken;
    if (++tracer->tnt.bit_size == (tracer->features & WITH_LONG_TNT ? 47 : 6))
        tracer_flush(tracer);
}

void tracer_tip(struct tracer *tracer, uint64_t target, enum isa isa, bool may_defer)
{
    if (may_defer && tracer->features & WITH_DEFERRED_TIPS && tracer->tnt.bit_size &&
        tracer->deferred_count < MOST_DEFERRED) {
        tracer->deferred[tracer->deferred_count++] = target;
        return;
    }
    tracer_flush(tracer);
    put_cyc(tracer);
    if (isa != tracer->isa)
        put_mode_exec(tracer, isa);
    put_ip(tracer, ppt_tip, target);
}

void tracer_fup(struct tracer *tracer, uint64_t address)
{
    tracer_flush(tracer);
    put_cyc(tracer);
    put_ip(tracer, ppt_fup, address);
}

static void put_psb_plus(struct tracer *tracer, uint64_t address)
{
    assert_true(vec_push(&tracer->psb_offsets, tracer->bytes.count));
    put(tracer, (struct ipt_packet){ .type = ppt_psb });
    tracer->last_ip = 0;
    tracer_tell_time(tracer);
    put(tracer, (struct ipt_packet){ ppt_cbr, .payload.cbr.ratio = tracer->ratio });
    if (address) {
        put_mode_tsx(tracer, false);
        put_mode_exec(tracer, tracer->isa);
        if (tracer->enabled)
            put_ip(tracer, ppt_fup, address);
        else
            put_stray_fup(tracer, address);
    }
    put(tracer, (struct ipt_packet){ .type = ppt_psbend });
}

void tracer_psb(struct tracer *tracer, uint64_t address)
{
    tracer_flush(tracer);
    put_psb_plus(tracer, tracer->enabled || tracer->features & WITH_BDM70 ? address : 0);
}

void tracer_enable(struct tracer *tracer, uint64_t address, enum isa isa)
{
    put_cyc(tracer);
    put_mode_exec(tracer, isa);
    put_ip(tracer, ppt_tip_pge, address);
    tracer->enabled = true;
}

void tracer_disable(struct tracer *tracer, uint64_t target)
{
    tracer_flush(tracer);
    put_cyc(tracer);
    put_ip(tracer, ppt_tip_pgd, target);
    tracer->enabled = tracer->in_transaction = false;
}

void tracer_transaction(struct tracer *tracer, uint64_t address, bool inside, bool aborted)
{
    tracer_flush(tracer);
    put_cyc(tracer);
    tracer->in_transaction = inside;
    put_mode_tsx(tracer, aborted);
    put_ip(tracer, ppt_fup, address);
}

void tracer_ptwrite(struct tracer *tracer, uint64_t address)
{
    tracer_flush(tracer);
    put_cyc(tracer);
    put(tracer,
        (struct ipt_packet){ ppt_ptw, .payload.ptw = { (uint32_t)random_next(&tracer->seed), .ip = 1 } });
    put_ip(tracer, ppt_fup, address);
}

void tracer_overflow(struct tracer *tracer)
{
    enum { FIRST_OF_A_LONG_CYC = 0x2f };
    tracer_flush(tracer);
    if (tracer->features & WITH_SKD007)
        assert_true(vec_push(&tracer->bytes, FIRST_OF_A_LONG_CYC));
    put(tracer, (struct ipt_packet){ .type = ppt_ovf });
    tracer->enabled = tracer->in_transaction = false;
    tracer->last_ip = tracer->unplaced_cycles = 0;
}

void tracer_recover(struct tracer *tracer, uint64_t address, enum isa isa)
{
    bool was_off = isa != tracer->isa || tracer->features & (WITH_APL11 | WITH_APL12) || one_in(tracer, 3);
    if (tracer->features & WITH_APL11)
        put_ip(tracer, ppt_tip_pgd, 0);
    if (tracer->features & WITH_APL12)
        put_stray_fup(tracer, address);
    if (was_off)
        tracer_enable(tracer, address, isa);
    else
        put_ip(tracer, tracer->features & WITH_SKD010 ? ppt_tip : ppt_fup, address);
    tracer->enabled = true;
}
