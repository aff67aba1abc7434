#include "trace/pt/packet.h"

#include "base/cursor.h"
#include "trace/pt/errata.h"

const uint8_t pt_psb_bytes[PT_PSB_SIZE] = { 2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82,
                                            2, 0x82, 2, 0x82, 2, 0x82, 2, 0x82 };

enum { ESCAPE = 0x02, OVF_OPCODE = 0xf3, MNT_OPCODE = 0x88, IP_BIT = 0x80, LONGEST_CYC = 9 };

/* A size of 0 marks an opcode that is reserved. */
struct layout {
    uint8_t kind, size, payload_at, payload_size;
};

#define IP_LAYOUTS(opcode, kind)                                                                             \
    [0x00 | (opcode)] = { kind, 1, 1, 0 }, [0x20 | (opcode)] = { kind, 3, 1, 2 },                            \
            [0x40 | (opcode)] = { kind, 5, 1, 4 }, [0x60 | (opcode)] = { kind, 7, 1, 6 },                    \
            [0x80 | (opcode)] = { kind, 7, 1, 6 }, [0xc0 | (opcode)] = { kind, 9, 1, 8 }

/* By first byte. Short TNT, CYC and BIP keep data in theirs, and are told by its low bits. */
static const struct layout plain_layouts[256] = {
    [0x00] = { PT_PAD, 1, 1, 0 },       [0x19] = { PT_TSC, 8, 1, 7 },  [0x59] = { PT_MTC, 2, 1, 1 },
    [0x99] = { PT_MODE_EXEC, 2, 1, 1 }, [0xd9] = { PT_TRIG, 3, 1, 2 }, IP_LAYOUTS(0x01, PT_TIP_PGD),
    IP_LAYOUTS(0x0d, PT_TIP),           IP_LAYOUTS(0x11, PT_TIP_PGE),  IP_LAYOUTS(0x1d, PT_FUP),
};

/* By the byte after the escape. */
static const struct layout escaped_layouts[256] = {
    [0x03] = { PT_CBR, 4, 2, 2 },    [0x12] = { PT_PTW, 6, 2, 4 },       [0x13] = { PT_CFE, 4, 3, 1 },
    [0x22] = { PT_PWRE, 4, 2, 2 },   [0x23] = { PT_PSBEND, 2, 2, 0 },    [0x32] = { PT_PTW, 10, 2, 8 },
    [0x33] = { PT_BEP, 2, 2, 0 },    [0x43] = { PT_PIP, 8, 2, 6 },       [0x53] = { PT_EVD, 11, 3, 8 },
    [0x62] = { PT_EXSTOP, 2, 2, 0 }, [0x63] = { PT_BBP, 3, 2, 1 },       [0x73] = { PT_TMA, 7, 2, 2 },
    [0x82] = { PT_PSB, 16, 2, 0 },   [0x83] = { PT_TRACESTOP, 2, 2, 0 }, [0x92] = { PT_PTW, 6, 2, 4 },
    [0xa2] = { PT_PWRX, 7, 2, 5 },   [0xa3] = { PT_TNT, 8, 2, 6 },       [0xb2] = { PT_PTW, 10, 2, 8 },
    [0xb3] = { PT_BEP, 2, 2, 0 },    [0xc2] = { PT_MWAIT, 10, 2, 8 },    [0xc3] = { PT_MNT, 11, 3, 8 },
    [0xc8] = { PT_VMCS, 7, 2, 5 },   [0xe2] = { PT_EXSTOP, 2, 2, 0 },    [0xf3] = { PT_OVF, 2, 2, 0 },
};

/* The packets that may stand between the items of a block. */
static const bool keeps_block[PT_KINDS] = {
    [PT_PAD] = true, [PT_TSC] = true, [PT_TMA] = true,    [PT_MTC] = true,  [PT_CYC] = true,
    [PT_CBR] = true, [PT_FUP] = true, [PT_EXSTOP] = true, [PT_PWRE] = true, [PT_PWRX] = true,
    [PT_MNT] = true, [PT_BIP] = true, [PT_SPOILT] = true,
};

/* On the wire a stop bit comes first, then the outcomes from the oldest down. */
static enum pt_status unpack_tnt(struct pt_packet *packet)
{
    uint64_t wire = packet->payload;
    if (!wire)
        return PT_BAD;
    for (packet->payload = 0; wire > 1; wire >>= 1, packet->detail++)
        packet->payload = packet->payload << 1 | (wire & 1);
    return PT_OK;
}

static enum pt_status unpack_mode(struct pt_packet *packet)
{
    static const uint8_t widths[] = { 16, 64, 32 };
    uint64_t leaf = packet->payload >> 5, low_bits = packet->payload & 3;
    if (leaf > 1 || low_bits == 3)
        return PT_BAD;
    packet->kind = leaf ? PT_MODE_TSX : PT_MODE_EXEC;
    packet->detail = !leaf && packet->payload & 4;
    packet->payload = leaf ? low_bits : widths[low_bits];
    return PT_OK;
}

static enum pt_status unpack_tma(const struct pt_parser *parser, const uint8_t *bytes,
                                 struct pt_packet *packet)
{
    packet->detail = load_u16(bytes + 5);
    if (!bytes[4] && packet->detail < 1 << 9)
        return PT_OK;
    *packet = (struct pt_packet){ .kind = PT_SPOILT, .size = 8 };
    return parser->errata & ERRATUM_SKZ84 ? PT_OK : PT_BAD;
}

static void unpack_trig(const uint8_t *bytes, struct pt_packet *packet)
{
    bool has_count = bytes[1] & 0x40;
    packet->has_fup = bytes[1] & IP_BIT;
    packet->detail = bytes[2];
    packet->payload = has_count ? load_u16(bytes + 3) : 0;
    packet->size = has_count ? 5 : 3;
}

/* Takes apart the packets that hold more than one number. */
static enum pt_status unpack(const struct pt_parser *parser, const uint8_t *bytes, struct pt_packet *packet)
{
    switch (packet->kind) {
    case PT_TNT:
        return unpack_tnt(packet);
    case PT_MODE_EXEC:
        return unpack_mode(packet);
    case PT_TMA:
        return unpack_tma(parser, bytes, packet);
    case PT_PSB:
        return memcmp(bytes, pt_psb_bytes, PT_PSB_SIZE) ? PT_BAD : PT_OK;
    case PT_MNT:
        return bytes[2] == MNT_OPCODE ? PT_OK : PT_BAD;
    case PT_TIP:
    case PT_TIP_PGE:
    case PT_TIP_PGD:
    case PT_FUP:
        packet->detail = bytes[0] >> 5;
        break;
    case PT_PTW:
        packet->detail = (uint16_t)(packet->size - 2);
        packet->has_fup = bytes[1] & IP_BIT;
        break;
    case PT_EXSTOP:
    case PT_BEP:
        packet->has_fup = bytes[1] & IP_BIT;
        break;
    case PT_BBP:
        packet->detail = bytes[2] & 0x80 ? 4 : 8;
        packet->payload &= 0x1f;
        break;
    case PT_BIP:
        packet->detail = bytes[0] >> 3;
        break;
    case PT_CFE:
        packet->detail = bytes[2] & 0x1f;
        packet->has_fup = bytes[2] & IP_BIT;
        break;
    case PT_EVD:
        packet->detail = bytes[2] & 0x3f;
        break;
    case PT_TRIG:
        unpack_trig(bytes, packet);
        break;
    default:
        break;
    }
    return PT_OK;
}

static enum pt_status read_cyc(const struct pt_parser *parser, const uint8_t *bytes, struct pt_packet *packet)
{
    bool more = bytes[0] & 4;
    if (more && parser->errata & ERRATUM_SKD007 && bytes[1] == ESCAPE && bytes[2] == OVF_OPCODE) {
        *packet = (struct pt_packet){ .kind = PT_SPOILT, .size = 1 };
        return PT_OK;
    }
    *packet = (struct pt_packet){ .kind = PT_CYC, .size = 1, .payload = bytes[0] >> 3 };
    for (unsigned shift = 5; more; shift += 7) {
        if (packet->size == LONGEST_CYC)
            return PT_BAD;
        uint8_t byte = bytes[packet->size++];
        packet->payload |= (uint64_t)(byte >> 1) << shift;
        more = byte & 1;
    }
    return PT_OK;
}

static struct layout layout_of(const struct pt_parser *parser, const uint8_t *bytes)
{
    if (bytes[0] == ESCAPE)
        return escaped_layouts[bytes[1]];
    if (parser->item_size && (bytes[0] & 7) == 4)
        return (struct layout){ PT_BIP, (uint8_t)(1 + parser->item_size), 1, parser->item_size };
    return plain_layouts[bytes[0]];
}

/* `bytes` has room for the longest packet, whatever `size` is. */
static enum pt_status read_padded(const struct pt_parser *parser, const uint8_t *bytes, size_t size,
                                  struct pt_packet *packet)
{
    if ((bytes[0] & 3) == 3)
        return read_cyc(parser, bytes, packet);
    struct layout layout = layout_of(parser, bytes);
    if (!layout.size && bytes[0] != ESCAPE && !(bytes[0] & 1)) {
        *packet = (struct pt_packet){ .kind = PT_TNT, .size = 1, .payload = bytes[0] >> 1 };
        return unpack_tnt(packet);
    }
    if (layout.size > size || (bytes[0] == ESCAPE && size < 2))
        return PT_TRUNCATED;
    if (!layout.size)
        return PT_BAD;
    uint64_t mask = layout.payload_size < 8 ? ((uint64_t)1 << 8 * layout.payload_size) - 1 : UINT64_MAX;
    *packet = (struct pt_packet){ .kind = layout.kind,
                                  .size = layout.size,
                                  .payload = load_u64(bytes + layout.payload_at) & mask };
    return unpack(parser, bytes, packet);
}

enum pt_status pt_packet_read(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                              struct pt_packet *packet)
{
    uint8_t padded[PT_LONGEST_PACKET] = { 0 };
    if (!size)
        return PT_END;
    if (size < sizeof padded)
        bytes = memcpy(padded, bytes, size);
    enum pt_status status = read_padded(parser, bytes, size, packet);
    if (status != PT_OK)
        return status;
    if (packet->size > size)
        return PT_TRUNCATED;
    if (!keeps_block[packet->kind])
        parser->item_size = packet->kind == PT_BBP ? (uint8_t)packet->detail : 0;
    return PT_OK;
}

uint64_t pt_expand_ip(uint64_t last_ip, const struct pt_packet *packet)
{
    enum { SIGN_EXTENDED = 3 };
    static const uint64_t kept[8] = { UINT64_MAX, UINT64_MAX << 16, UINT64_MAX << 32, 0, UINT64_MAX << 48 };
    if (packet->detail == SIGN_EXTENDED && packet->payload >> 47)
        return UINT64_MAX << 48 | packet->payload;
    return (last_ip & kept[packet->detail]) | packet->payload;
}
