/* A simulated trace unit. libipt encodes its packets, so they owe nothing to taken's reading of the manual.
 */
#pragma once

#include "base/vec.h"
#include "isa/isa.h"
#include "pt/support/libipt.h"

enum feature {
    WITH_RETURN_COMPRESSION = 1 << 0,
    WITH_DEFERRED_TIPS = 1 << 1,
    WITH_LONG_TNT = 1 << 2,
    WITH_MTC = 1 << 3,
    WITH_CYC = 1 << 4,
    WITH_INTERRUPTS = 1 << 5,
    WITH_OVERFLOW = 1 << 6,
    WITH_TRANSACTIONS = 1 << 7,
    WITH_PTWRITE = 1 << 8,
    WITH_32_BIT_CODE = 1 << 9,
    WITH_FILTER = 1 << 10,
    WITH_KERNEL = 1 << 11,
    WITH_RARE_PSBS = 1 << 12,
    WITH_FREQUENCY_CHANGES = 1 << 13,
    EVERY_COMMON_FEATURE = (1 << 14) - 1,

    WITH_TWO_PROCESSES = 1 << 14,
    /* A return that goes elsewhere pops the CPU's stack, as in a retpoline. libipt cannot follow that. */
    WITH_RETPOLINES = 1 << 15,
    /* Errata, each with a CPU that has it. */
    WITH_BDM64 = 1 << 16,
    WITH_BDM70 = 1 << 17,
    WITH_SKL014 = 1 << 18,
    WITH_SKD007 = 1 << 19,
    WITH_SKD010 = 1 << 20,
    WITH_APL11 = 1 << 21,
    WITH_APL12 = 1 << 22,
    /* A CPU without BDM70, whose workaround lets damage just after a PSB+ hide that PSB's address. */
    WITHOUT_BDM70 = 1 << 23,
};

enum { TSC_PER_CRYSTAL_TICK = 100, NOMINAL_RATIO = 24, MTC_PERIOD = 2, MOST_DEFERRED = 8 };

struct tracer {
    uint32_t features;
    uint64_t seed;
    VEC(uint8_t) bytes;
    VEC(size_t) psb_offsets;
    bool enabled, in_transaction;
    enum isa isa;
    uint64_t last_ip;

    struct pt_packet_tnt tnt;
    uint64_t deferred[MOST_DEFERRED];
    unsigned deferred_count;

    uint64_t tsc, tsc_fraction, last_mtc;
    uint8_t ratio;
    uint64_t unreported_cycles;
    uint64_t unplaced_cycles,
        traced_cycles; /* reported while enabled: before, and by, the last packet of flow */
};

void tracer_start(struct tracer *tracer, uint32_t features, uint64_t seed);
void tracer_free(struct tracer *tracer);

void tracer_spend(struct tracer *tracer, uint64_t cycles);
void tracer_change_frequency(struct tracer *tracer, uint8_t ratio);
/* TSC and TMA, as when the clock starts again. */
void tracer_tell_time(struct tracer *tracer);

void tracer_outcome(struct tracer *tracer, bool taken);
/* Writes what has been held back. */
void tracer_flush(struct tracer *tracer);
void tracer_tip(struct tracer *tracer, uint64_t target, enum isa isa, bool may_defer);
void tracer_fup(struct tracer *tracer, uint64_t address);
void tracer_enable(struct tracer *tracer, uint64_t address, enum isa isa);
/* A target of 0 is suppressed. */
void tracer_disable(struct tracer *tracer, uint64_t target);
void tracer_psb(struct tracer *tracer, uint64_t address);
void tracer_transaction(struct tracer *tracer, uint64_t address, bool inside, bool aborted);
void tracer_ptwrite(struct tracer *tracer, uint64_t address);
/* Tracing is off after it. */
void tracer_overflow(struct tracer *tracer);
/* The packet by which tracing goes on after an overflow. */
void tracer_recover(struct tracer *tracer, uint64_t address, enum isa isa);
