/* Trace elements, and the queue in which they wait until the CPU commits or cancels them.
 *
 * The specification counts P0 elements: atoms, exceptions, Q and source addresses. The others belong to the
 * P0 element before them, and leave the queue when it has. */
#pragma once

#include "trace/coresight/packet.h"

enum element_kind {
    ELEMENT_NOTHING, /* P0 elements without effect, such as those from before the first Trace Info */
    ELEMENT_ATOMS,
    ELEMENT_ADDRESS,
    ELEMENT_CONTEXT,
    ELEMENT_EXCEPTION, /* `value` is its type */
    ELEMENT_Q,         /* `value` is its count, or UNKNOWN_Q_COUNT */
    ELEMENT_SOURCE,
    ELEMENT_TRACE_ON,
    ELEMENT_TRACE_INFO,  /* `value` says whether a transaction is open */
    ELEMENT_TRANSACTION, /* `value` is a transaction_state */
};

#define UNKNOWN_Q_COUNT UINT64_MAX

struct element {
    enum element_kind kind;
    uint32_t p0_count;
    uint64_t value; /* for atoms, their bits */
    struct etm_address address;
    struct etm_context context;          /* of a context, an address, a Q or an exception */
    bool has_address, address_is_target; /* an exception's */
    bool in_later_piece;                 /* a Trace Info's A-sync */
};

enum { QUEUED_ELEMENTS = 2048 };

struct speculation {
    uint32_t oldest, count;
    uint64_t depth;     /* uncommitted P0 elements */
    uint64_t committed; /* P0 elements that are committed and still queued */
    struct element ring[QUEUED_ELEMENTS];
};

/* Each of these is false if the trace asks for more than the queue holds, or can hold. */
bool speculation_add(struct speculation *queue, const struct element *element);
bool speculation_commit(struct speculation *queue, uint64_t count);
bool speculation_cancel(struct speculation *queue, uint64_t count);
bool speculation_mispredict(struct speculation *queue);

/* Takes the oldest element that is certain; false if there is none. */
bool speculation_release(struct speculation *queue, struct element *element);
void speculation_clear(struct speculation *queue);
