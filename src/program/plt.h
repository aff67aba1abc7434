/* Names for the stubs of the procedure linkage table, which have no symbols. Each is false when memory is
 * out.
 */
#pragma once

#include "program/symbols.h"

/* Names each stub after the slot that its code jumps through. `symbols` are settled, and name the resolvers
 * of indirect functions. The slots get names too, as TARGET@got. */
bool plt_stubs(const struct elf_file *file, const raw_symbol_list *symbols, struct arena *names,
               symbol_list *stubs, symbol_list *slots);
/* Names the entries of .plt in the order of their relocations, as perf 6.1 does. */
bool plt_stubs_like_perf(const struct elf_file *file, struct arena *names, symbol_list *stubs);
