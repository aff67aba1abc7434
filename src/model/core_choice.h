/* Which built-in core stands for a CPU. */
#pragma once

#include "isa/isa.h"

struct core_choice {
    const char *name; /* NULL if the CPU is unknown, or of another architecture */
    bool exact;       /* false if it is only the nearest */
};

/* `identity` is as perf records it: "GenuineIntel,6,85,7", "AuthenticAMD-25-11-1" or an Arm MIDR in hex. */
struct core_choice core_for_cpu(enum isa isa, const char *identity);
struct core_choice core_for_host(enum isa isa);

#ifdef __aarch64__
#define HOST_ISA ISA_A64
#else
#define HOST_ISA ISA_X86_64
#endif
