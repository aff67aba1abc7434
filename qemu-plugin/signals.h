/* QEMU does not tell plugins of signals. A block that starts a registered handler shows one, unless an
 * indirect branch may have gone there; watching the host's signals settles that case. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Before and after the program's rt_sigaction. */
void signals_note_action(uint64_t number, uint64_t action_address);
void signals_watch_host(void);
bool signals_is_handler(uint64_t address);
