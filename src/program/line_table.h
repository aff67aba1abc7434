/* A unit's line table. libdw merges all sequences by address, which lets code that the linker dropped, left
 * at address 0, claim lines in the first pages of a position-independent binary. So the program is run here.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#define NO_FILE UINT32_MAX

struct line_row {
    uint64_t address;
    uint32_t file; /* NO_FILE where a sequence ends */
    uint32_t line, discriminator;
};

typedef VEC(struct line_row) line_list;

/* Fills `rows` in address order from the program at the start of `program`, without sequences that start
 * below `lowest_code`. The last row of an address holds. Damage ends the table. False when memory is out. */
bool line_table_read(struct cursor program, uint64_t lowest_code, line_list *rows);
