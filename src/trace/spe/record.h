/* One sampled operation: the payloads of its packets, and what they mean. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Addresses and counters are in the order of their packets' indices. */
enum spe_field {
    SPE_PC,
    SPE_TARGET,
    SPE_VIRTUAL,
    SPE_PHYSICAL,
    SPE_PREVIOUS_TARGET,
    SPE_TOTAL_LATENCY,
    SPE_ISSUE_LATENCY,
    SPE_TRANSLATION_LATENCY,
    SPE_CONTEXT_EL1,
    SPE_CONTEXT_EL2,
    SPE_OPERATION, /* the packet's header, then its payload: see spe_operation_of() */
    SPE_EVENTS,
    SPE_DATA_SOURCE,
    SPE_TIMESTAMP,
    SPE_FIELDS
};

struct spe_record {
    uint64_t field[SPE_FIELDS]; /* as recorded; 0 if absent */
    uint64_t present;           /* a bit for each field */
    uint64_t time_ns; /* the timestamp on the recording's clock; failing that, when the buffer was saved */
};

enum spe_event {
    SPE_EXCEPTION = 1 << 0,
    SPE_RETIRED = 1 << 1,
    SPE_L1D_ACCESS = 1 << 2,
    SPE_L1D_REFILL = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_WALK = 1 << 5,
    SPE_NOT_TAKEN = 1 << 6,
    SPE_MISPREDICTED = 1 << 7,
    SPE_LLC_ACCESS = 1 << 8,
    SPE_LLC_MISS = 1 << 9,
    SPE_REMOTE = 1 << 10,
    SPE_MISALIGNED = 1 << 11,
    SPE_PARTIAL_PREDICATE = 1 << 17,
    SPE_EMPTY_PREDICATE = 1 << 18,
    SPE_L2D_ACCESS = 1 << 19,
    SPE_L2D_MISS = 1 << 20,
    SPE_HIT_MODIFIED = 1 << 21,
};

enum spe_class { SPE_CLASS_OTHER, SPE_CLASS_MEMORY, SPE_CLASS_BRANCH, SPE_CLASS_UNKNOWN };

enum spe_trait {
    SPE_LOAD = 1 << 0,
    SPE_STORE = 1 << 1,
    SPE_BRANCH = 1 << 2,
    SPE_OTHER = 1 << 3,
    SPE_CONDITIONAL = 1 << 4,
    SPE_INDIRECT = 1 << 5,
    SPE_CALL = 1 << 6,
    SPE_RETURN = 1 << 7,
    SPE_GENERAL = 1 << 8,
    SPE_SIMD = 1 << 9,
    SPE_FP = 1 << 10,
    SPE_UNSPECIFIED = 1 << 11,
    SPE_SYSTEM_REGISTER = 1 << 12,
    SPE_MEMORY_TAG = 1 << 13,
    SPE_MEMCPY = 1 << 14,
    SPE_MEMSET = 1 << 15,
    SPE_ATOMIC = 1 << 16,
    SPE_EXCLUSIVE = 1 << 17,
    SPE_ACQUIRE_RELEASE = 1 << 18,
    SPE_SVE = 1 << 19,
    SPE_SME = 1 << 20,
    SPE_PREDICATED = 1 << 21,
    SPE_GATHER = 1 << 22,
    SPE_GCS = 1 << 23,
};

struct spe_operation {
    uint32_t traits; /* enum spe_trait; none if the record has no operation, or one of an unknown class */
    uint32_t vector_bits; /* SVE's effective vector length, rounded up to a power of two; else 0 */
};

struct spe_operation spe_operation_of(uint64_t field);
/* The name of an event or trait by its bit number; NULL if it has none. */
const char *spe_event_name(unsigned bit);
const char *spe_trait_name(unsigned bit);

static inline bool spe_has(const struct spe_record *record, enum spe_field field)
{
    return record->present >> field & 1;
}

static inline enum spe_class spe_class_of(uint64_t operation)
{
    return operation ? (enum spe_class)(operation & 3) : SPE_CLASS_UNKNOWN;
}

/* A store, or an atomic that is recorded as a load. */
static inline bool spe_writes(uint64_t operation)
{
    return ((operation & 0x103) == 0x101) | ((operation & 0xe603) == 0x0601);
}

#define SPE_ADDRESS_MASK ((UINT64_C(1) << 56) - 1)

/* These three are for the PC and branch targets. */
static inline unsigned spe_exception_level(uint64_t field)
{
    return field >> 61 & 3;
}

/* Also for a physical address. */
static inline bool spe_non_secure(uint64_t field)
{
    return field >> 63;
}

static inline uint64_t spe_code_address(uint64_t field)
{
    bool in_kernel =
        spe_non_secure(field) && (spe_exception_level(field) == 1 || spe_exception_level(field) == 2);
    return in_kernel ? field | ~SPE_ADDRESS_MASK : field & SPE_ADDRESS_MASK;
}

/* These two are for a physical address. */
static inline bool spe_tag_checked(uint64_t field)
{
    return field >> 62 & 1;
}

static inline unsigned spe_physical_tag(uint64_t field)
{
    return field >> 56 & 0xf;
}

/* Without its tag. */
static inline uint64_t spe_data_address(uint64_t field)
{
    return (field >> 52 & 0xf) == 0xf ? field | ~SPE_ADDRESS_MASK : field & SPE_ADDRESS_MASK;
}

/* What is left of the total after issue and translation. A counter that saturated can leave nothing. */
static inline uint64_t spe_execution_latency(const struct spe_record *record)
{
    uint64_t before = record->field[SPE_ISSUE_LATENCY] + record->field[SPE_TRANSLATION_LATENCY];
    return record->field[SPE_TOTAL_LATENCY] > before ? record->field[SPE_TOTAL_LATENCY] - before : 0;
}
