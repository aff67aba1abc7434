#pragma once

#include "isa/isa.h"

/* What x86_decode() falls back on for all but the commonest 64-bit instructions, and is tested against. */
bool x86_decode_fully(enum isa isa, const uint8_t *bytes, size_t size, uint64_t address,
                      struct instruction *out);
