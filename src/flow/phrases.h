/* Memoised runs of steps, for code that is full of indirect branches and returns.
 *
 * Each of those ends a step, so an interpreter needs a step for every two or three bits. But it also repeats
 * itself. A phrase is the next few marks with the bits before them, or failing that a word of bits, seen from
 * one block. It stands for all the steps that they came to, provided that the callers it returns to are on
 * the stack. */
#pragma once

#include "base/cursor.h"
#include "flow/tally.h"
#include "flow/walker.h"

enum {
    PHRASE_MARKS = 4,
    PHRASE_BITS = 56, /* what one unaligned load yields */
    PHRASE_FRAMES = 8,
    PHRASE_STEPS = 32,
};

typedef uint32_t frames __attribute__((vector_size(PHRASE_FRAMES * sizeof(uint32_t)), aligned(4), may_alias));

typedef uint64_t mark_words
    __attribute__((vector_size(PHRASE_MARKS * sizeof(uint64_t)), aligned(8), may_alias));

struct phrase_key {
    /* A mark's value, with its distance in bits, its kind and whether it has cycles folded into bits that no
     * address uses; all ones if it is too far ahead. */
    mark_words marks;
    uint64_t bits;
    uint64_t place; /* the block and the space's tag */
};

struct phrase {
    alignas(64) struct phrase_key key;
    uint32_t next;
    uint32_t uses;
    uint16_t successor; /* the entry that followed it last time, which is tried first */
    uint8_t pops, pushes;
    uint8_t marks, bits;       /* that it uses */
    uint8_t span;              /* the number of bits in its key */
    uint8_t marks_with_cycles; /* a bit for each */
    frames callers;            /* the top of the stack before it; only those that it pops must match */
    frames pushed;             /* what it leaves above the entries that it does not pop */
};

/* One step of a phrase. */
struct phrase_part {
    struct watched_step taken;
    uint8_t mark; /* that was next, counted from the phrase's first */
    bool is_last;
};

/* What is seldom needed of an entry. */
struct phrase_origin {
    uint64_t hash;
    uint32_t first_part;
};

struct phrases {
    struct region entries; /* of struct phrase; the first is unused */
    struct region cycles;  /* of PHRASE_MARKS uint64_t by entry, if the trace has any */
    VEC(struct phrase_part) parts;
    VEC(struct phrase_origin) origins; /* by entry */
    uint32_t *slots;                   /* some bits of the hash, over the entry's index */
    unsigned slot_bits;                /* grows with the entries, to keep the slots in use close together */
    VEC(uint32_t) used;
    uint16_t *sightings; /* bits of the hashes of phrases that were missed once */
};

/* A phrase being recorded. */
struct phrase_draft {
    struct phrase_key key;
    uint64_t hash;
    frames callers;
    const uint32_t *top, *lowest;
    uint32_t first_mark, first_bit;
    unsigned span, length;
    struct phrase_part parts[PHRASE_STEPS];
};

bool phrases_init(struct phrases *phrases, size_t memory);
void phrases_free(struct phrases *phrases);

/* Takes the walker through as many known phrases as follow, and returns how many. Leaves the one
 * that was not known begun in `draft`, whose `top` is NULL if it is not worth recording. */
uint32_t phrases_follow(struct phrases *phrases, struct walker *walker, struct tally *tally,
                        struct phrase_draft *draft);

/* To be called before the walker takes each step. */
void phrase_draft_add(struct phrase_draft *draft, const struct walker *walker, const struct step *step,
                      struct watched_step taken);
/* Keeps the draft, now that the walker has reached its end. */
void phrases_keep(struct phrases *phrases, struct phrase_draft *draft, const struct walker *walker,
                  struct tally *tally);

/* Hands the counts of all phrases to their steps. */
void phrases_settle(struct phrases *phrases, struct tally *tally);
