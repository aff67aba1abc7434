/* Where an exception lands, by a binary's unwind table and the call-site tables that it points to. */
#pragma once

#include "program/routine.h"

/* The landing pad for an exception that leaves the call at `address`; 0 if it has none, or if the tables are
 * missing or damaged. */
uint64_t landing_pad_of(const struct routines *routines, uint64_t address);
