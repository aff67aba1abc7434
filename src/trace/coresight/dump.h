/* ETMv4 and ETE packets as text. */
#pragma once

#include "base/writer.h"
#include "trace/coresight/packet.h"
#include "trace/decoder.h"

/* The packet's name and fields, without a newline. */
void etm_write_packet(struct writer *writer, const struct etm_packet *packet);

/* One line for each packet of a piece that is a whole run, and for each stretch that was skipped. Adds to
 * *skipped the bytes that could not be read as packets. False when memory is out. */
bool etm_dump_piece(const struct trace_piece *piece, struct writer *writer, uint64_t *skipped);
