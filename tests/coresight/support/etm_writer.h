/* Writes ETMv4 and ETE packets, choosing at random among the encodings that fit, and formatter frames. */
#pragma once

#include "recording/perf_writer.h"

struct etm_writer {
    uint64_t seed;
    byte_list bytes;
    uint64_t history[3];
    uint32_t atoms, atom_count; /* not yet written */
};

/* Each first writes the atoms that wait. */
void put_byte(struct etm_writer *writer, uint64_t byte);
void put_number(struct etm_writer *writer, uint8_t header, uint64_t number);
void put_sync(struct etm_writer *writer, uint32_t depth);
void put_address(struct etm_writer *writer, uint64_t address);
void put_source_address(struct etm_writer *writer, uint64_t address);
/* In AArch64 at EL0, with a 32-bit context ID. */
void put_context_address(struct etm_writer *writer, uint64_t address, uint32_t tid);

void put_atom(struct etm_writer *writer, bool taken);
void flush_atoms(struct etm_writer *writer);

/* Interleaves the sources, whose trace IDs start at `first_id`, in bursts of random length. An ID is
 * sometimes repeated. `for_opencsd` never repeats one in byte 14 after a delayed change in byte 12: the new
 * source then has no byte in the frame, and OpenCSD 1.3.3 fails on the empty block that it makes of that. */
byte_list frames_of(const byte_list *sources, size_t count, uint8_t first_id, bool for_opencsd,
                    uint64_t *seed);
