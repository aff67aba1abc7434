#include "trace/spe/record.h"

#include "base/macros.h"

#include <stddef.h>

/* An operation has the traits of every row of its class that its payload matches. */
static const struct {
    enum spe_class class;
    uint8_t mask, value;
    uint32_t traits;
} trait_rows[] = {
    { SPE_CLASS_OTHER, 0x00, 0x00, SPE_OTHER },
    { SPE_CLASS_OTHER, 0x09, 0x01, SPE_CONDITIONAL },
    { SPE_CLASS_OTHER, 0x0a, 0x02, SPE_FP },
    { SPE_CLASS_OTHER, 0x0c, 0x04, SPE_SIMD },
    { SPE_CLASS_OTHER, 0x89, 0x08, SPE_SVE },
    { SPE_CLASS_OTHER, 0x89, 0x88, SPE_SME },
    { SPE_CLASS_OTHER, 0x0b, 0x0a, SPE_FP },
    { SPE_CLASS_OTHER, 0x8d, 0x0c, SPE_PREDICATED },

    { SPE_CLASS_MEMORY, 0x01, 0x00, SPE_LOAD },
    { SPE_CLASS_MEMORY, 0x01, 0x01, SPE_STORE },
    { SPE_CLASS_MEMORY, 0xfe, 0x00, SPE_GENERAL },
    { SPE_CLASS_MEMORY, 0xfe, 0x04, SPE_SIMD | SPE_FP },
    { SPE_CLASS_MEMORY, 0xfe, 0x10, SPE_UNSPECIFIED },
    { SPE_CLASS_MEMORY, 0xfe, 0x14, SPE_MEMORY_TAG },
    { SPE_CLASS_MEMORY, 0xfe, 0x20, SPE_MEMCPY },
    { SPE_CLASS_MEMORY, 0xff, 0x25, SPE_MEMSET },
    { SPE_CLASS_MEMORY, 0xfe, 0x30, SPE_SYSTEM_REGISTER },
    { SPE_CLASS_MEMORY, 0xfa, 0x40, SPE_GCS },
    { SPE_CLASS_MEMORY, 0xe6, 0x06, SPE_ATOMIC },
    { SPE_CLASS_MEMORY, 0xea, 0x0a, SPE_EXCLUSIVE },
    { SPE_CLASS_MEMORY, 0xf2, 0x12, SPE_ACQUIRE_RELEASE },
    { SPE_CLASS_MEMORY, 0x0a, 0x08, SPE_SVE },
    { SPE_CLASS_MEMORY, 0x0e, 0x0c, SPE_PREDICATED },
    { SPE_CLASS_MEMORY, 0x8a, 0x88, SPE_GATHER },

    { SPE_CLASS_BRANCH, 0x00, 0x00, SPE_BRANCH },
    { SPE_CLASS_BRANCH, 0x01, 0x01, SPE_CONDITIONAL },
    { SPE_CLASS_BRANCH, 0x02, 0x02, SPE_INDIRECT },
    { SPE_CLASS_BRANCH, 0x04, 0x04, SPE_GCS },
    { SPE_CLASS_BRANCH, 0x18, 0x08, SPE_CALL },
    { SPE_CLASS_BRANCH, 0x18, 0x10, SPE_RETURN },
};

struct spe_operation spe_operation_of(uint64_t field)
{
    struct spe_operation operation = { 0 };
    uint8_t payload = (uint8_t)(field >> 8);
    for (size_t i = 0; i < LENGTH_OF(trait_rows); i++)
        if (trait_rows[i].class == spe_class_of(field) &&
            (payload & trait_rows[i].mask) == trait_rows[i].value)
            operation.traits |= trait_rows[i].traits;
    if (operation.traits & SPE_SVE)
        operation.vector_bits = 32U << (payload >> 4 & 7);
    return operation;
}

const char *spe_event_name(unsigned bit)
{
    static const char *const names[] = {
        "exception",     "retired",    "l1d-access",           "l1d-refill",        "tlb-access",
        "tlb-walk",      "not-taken",  "mispredicted",         "llc-access",        "llc-miss",
        "remote-access", "misaligned", [16] = "transactional", "partial-predicate", "empty-predicate",
        "l2d-access",    "l2d-miss",   "hit-modified",         "recently-fetched",  "snooped",
        "streaming-sve", "smcu",
    };
    return bit < LENGTH_OF(names) ? names[bit] : NULL;
}

const char *spe_trait_name(unsigned bit)
{
    static const char *const names[] = {
        "load",
        "store",
        "branch",
        "other",
        "conditional",
        "indirect",
        "call",
        "return",
        "general",
        "simd",
        "fp",
        "unspecified",
        "system-register",
        "memory-tag",
        "memcpy",
        "memset",
        "atomic",
        "exclusive",
        "acquire-release",
        "sve",
        "sme",
        "predicated",
        "gather-scatter",
        "gcs",
    };
    return bit < LENGTH_OF(names) ? names[bit] : NULL;
}
