#include "trace/spe/reader.h"

#include <inttypes.h>

static const struct warning_kind unknown = { "spe-unknown-packet", "`taken dump` shows their bytes", false };
static const struct warning_kind damaged = { "spe-damaged", "`taken dump` shows the packets there", true };
static const struct warning_kind lost = { "spe-lost",
                                          "record with a larger buffer (-m ,64M) or a longer period (-c)",
                                          true };
static const struct warning_kind collided = { "spe-collision", "record with a longer period (-c)", false };

static uint64_t earlier(uint64_t count, uint64_t offset, uint64_t other_count, uint64_t other_offset)
{
    return !other_count || (count && offset < other_offset) ? offset : other_offset;
}

void spe_health_add(struct spe_health *into, const struct spe_health *from)
{
    into->first_damage_offset =
        earlier(into->damaged, into->first_damage_offset, from->damaged, from->first_damage_offset);
    into->first_loss_offset =
        earlier(into->losses, into->first_loss_offset, from->losses, from->first_loss_offset);
    into->bytes += from->bytes;
    into->records += from->records;
    into->unknown_packets += from->unknown_packets;
    into->damaged += from->damaged;
    into->damaged_bytes += from->damaged_bytes;
    into->losses += from->losses;
    into->collisions += from->collisions;
}

void spe_health_warn(const struct spe_health *health, struct warnings *warnings)
{
    if (health->unknown_packets)
        warnings_add(warnings, &unknown, health->unknown_packets,
                     "SPE packets of unknown kinds were skipped; the other fields of their records are used");
    if (health->damaged)
        warnings_add(warnings, &damaged, health->damaged,
                     "%" PRIu64
                     " bytes of SPE data make no whole record and were skipped, first at offset 0x%" PRIx64,
                     health->damaged_bytes, health->first_damage_offset);
    if (health->losses)
        warnings_add(warnings, &lost, health->losses,
                     "the SPE buffer was full, so there are stretches without samples");
    if (health->collisions)
        warnings_add(
            warnings, &collided, health->collisions,
            "SPE samples collided and were dropped, so what follows slow operations is under-counted");
}
