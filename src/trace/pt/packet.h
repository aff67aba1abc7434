/* The packets of Intel PT, as in the "Intel Processor Trace" chapter of Intel's manual, volume 3. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PT_PSB_SIZE = 16, PT_LONGEST_PACKET = PT_PSB_SIZE };

extern const uint8_t pt_psb_bytes[PT_PSB_SIZE];

/* Beside each kind, what its `payload` and `detail` hold. */
enum pt_kind {
    PT_PAD,
    PT_TNT, /* the outcomes, oldest in bit 0; their number */
    /* The IP bytes; how they are compressed, which is 0 when the IP is suppressed. */
    PT_TIP,
    PT_TIP_PGE,
    PT_TIP_PGD,
    PT_FUP,
    PT_MODE_EXEC, /* 16, 32 or 64; the interrupt flag */
    PT_MODE_TSX,  /* enum pt_tsx_bit */
    PT_PSB,
    PT_PSBEND,
    PT_OVF,
    PT_TRACESTOP,
    PT_PIP, /* CR3 >> 4, with bit 0 set in a guest */
    PT_VMCS,
    PT_TSC,
    PT_TMA, /* CTC; the fast counter */
    PT_MTC,
    PT_CYC,
    PT_CBR, /* the ratio is in the low byte */
    PT_PTW, /* the operand; its size */
    PT_EXSTOP,
    PT_MWAIT,
    PT_PWRE,
    PT_PWRX,
    PT_BBP, /* the block's type; the size of its items */
    PT_BIP, /* the item; its ID */
    PT_BEP,
    PT_CFE,  /* the vector; the event's type */
    PT_EVD,  /* the data; its type */
    PT_TRIG, /* the instruction count; the triggers that fired */
    PT_MNT,
    PT_SPOILT, /* by an erratum, so that only its size is known */
    PT_KINDS,
};

enum pt_tsx_bit { PT_IN_TRANSACTION = 1, PT_ABORTED = 2 };

struct pt_packet {
    uint64_t payload;
    uint16_t detail;
    uint8_t kind; /* enum pt_kind */
    uint8_t size;
    bool has_fup; /* the IP bit: a FUP follows to locate this packet */
};

/* What the meaning of a byte depends on. */
struct pt_parser {
    uint32_t errata;
    uint8_t item_size; /* inside a block of PEBS items, which share their headers with TNT; else 0 */
};

enum pt_status { PT_OK, PT_END, PT_TRUNCATED, PT_BAD };

/* Reads the packet that `bytes` start with. The parser changes only with PT_OK. */
enum pt_status pt_packet_read(struct pt_parser *parser, const uint8_t *bytes, size_t size,
                              struct pt_packet *packet);

/* The address that an IP packet stands for, which becomes the last IP. A suppressed IP leaves that alone. */
uint64_t pt_expand_ip(uint64_t last_ip, const struct pt_packet *packet);
