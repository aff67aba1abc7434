#include "flow/phrases.h"

#include "flow/cycles.h"

enum {
    SLOT_BITS = 19,
    ENTRY_BITS = SLOT_BITS - 1,
    ENTRY_MASK = (1 << ENTRY_BITS) - 1,
    SIGHTING_BITS = 16,
    /* Contexts of one phrase share a hash, so a search is cut short. */
    LONGEST_SEARCH = 8,
    CYCLE_FLAGS_SHIFT = PHRASE_BITS,
};

bool phrases_init(struct phrases *phrases, size_t memory)
{
    *phrases = (struct phrases){ .sightings = calloc(1 << SIGHTING_BITS, sizeof *phrases->sightings) };
    return phrases->sightings &&
           region_reserve(&phrases->entries, MIN(memory, sizeof(struct phrase) << ENTRY_BITS)) &&
           region_reserve(&phrases->slots, ((1 << SLOT_BITS) + LONGEST_SEARCH) * sizeof(uint32_t)) &&
           region_take(&phrases->entries, sizeof(struct phrase)) && vec_push(&phrases->first_parts, 0);
}

void phrases_free(struct phrases *phrases)
{
    region_free(&phrases->entries);
    region_free(&phrases->slots);
    vec_free(&phrases->parts);
    vec_free(&phrases->first_parts);
    vec_free(&phrases->used);
    free(phrases->sightings);
}

static struct phrase *entry_at(const struct phrases *phrases, uint32_t index)
{
    return (struct phrase *)phrases->entries.bytes + index;
}

static uint32_t *first_slot(const struct phrases *phrases, uint64_t hash)
{
    return (uint32_t *)phrases->slots.bytes + (hash >> (64 - SLOT_BITS));
}

static uint32_t slot_check(uint64_t hash)
{
    return (uint32_t)(hash >> 13) & ~(uint32_t)ENTRY_MASK;
}

static bool mark_has_cycles(const struct phrase_key *key, unsigned mark)
{
    return key->bits >> (CYCLE_FLAGS_SHIFT + mark) & 1;
}

/* The instructions of each interval, under the mark that ends it. False if some cycles have none to go to. */
static bool measure_intervals(const struct phrase_key *key, const struct phrase_part *parts, unsigned marks,
                              const struct steps *steps, uint32_t *instructions)
{
    do
        instructions[parts->mark] += steps_at(steps, parts->taken.step)->instructions;
    while (!parts++->is_last);
    for (unsigned mark = 0; mark < marks; mark++) {
        if (!mark_has_cycles(key, mark) && mark + 1 < marks)
            instructions[mark + 1] += instructions[mark];
        else if (!instructions[mark])
            return false;
    }
    return true;
}

static void expand(const struct phrases *phrases, struct phrase *phrase, struct tally *tally)
{
    const struct phrase_part *part =
        phrases->parts.items + phrases->first_parts.items[phrase - entry_at(phrases, 0)];
    uint32_t instructions[PHRASE_MARKS] = { 0 };
    uint64_t rates[PHRASE_MARKS + 1] = { 0 };
    if (tally->steps.options.timed &&
        measure_intervals(&phrase->key, part, phrase->marks, &tally->steps, instructions)) {
        for (unsigned mark = phrase->marks; mark--;) {
            bool ends_interval = mark_has_cycles(&phrase->key, mark);
            rates[mark] =
                ends_interval ? phrase->cycles[mark] * cycle_share(instructions[mark]) : rates[mark + 1];
            tally->cycles += phrase->cycles[mark];
        }
    }
    do
        tally_step(tally, part->taken, phrase->uses, rates[part->mark]);
    while (!part++->is_last);
    phrase->uses = 0;
    memset(phrase->cycles, 0, sizeof phrase->cycles);
}

void phrases_settle(struct phrases *phrases, struct tally *tally)
{
    vec_each(index, &phrases->used)
        expand(phrases, entry_at(phrases, *index), tally);
    phrases->used.count = 0;
}

static void start_counting(struct phrases *phrases, struct phrase *phrase, struct tally *tally)
{
    if (phrase->uses)
        expand(phrases, phrase, tally);
    else if (!vec_push(&phrases->used, (uint32_t)(phrase - entry_at(phrases, 0))))
        tally->steps.graph->failed = true;
}

/* Fills in the key. Only the marks that come within PHRASE_BITS are part of it, which is
 * all of them if `all_near`. */
static ALWAYS_INLINE void read_key(struct phrase_key *key, const struct trace_batch *batch,
                                   uint32_t first_mark, uint32_t bit, bool all_near, bool timed)
{
    const struct trace_mark *marks = batch->marks + first_mark;
    uint32_t span = PHRASE_BITS;
    uint64_t cycle_flags = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < PHRASE_MARKS; i++) {
        uint32_t distance = marks[i].bit - bit;
        bool near = all_near || distance <= PHRASE_BITS;
        span = near ? distance : span;
        key->marks[i] =
            (marks[i].value ^ (uint64_t)(distance + marks[i].kind * 64) << 56) | ((uint64_t)near - 1);
        if (timed)
            cycle_flags |= (uint64_t)(near & (batch->cycles[first_mark + i] != 0)) << (CYCLE_FLAGS_SHIFT + i);
    }
    key->bits = (load_u64(batch->bits + bit / 8) >> bit % 8 & ((1ULL << span) - 1)) | cycle_flags;
}

/* The caller is part of it, since the same path through a function often returns to different ones. */
static ALWAYS_INLINE uint64_t hash_of(const struct phrase_key *key, uint32_t caller)
{
    uint64_t hash = key->bits * 0xd6e8feb86659fd93;
#pragma GCC unroll 8
    for (unsigned i = 0; i < PHRASE_MARKS; i++)
        hash = (hash << 13 | hash >> 51) + key->marks[i];
    return ((hash ^ hash >> 32) + key->place + ((uint64_t)caller << 20)) * 0x9e3779b97f4a7c15;
}

static ALWAYS_INLINE frames top_frames(const uint32_t *top)
{
    return *(const frames *)(top + 1 - PHRASE_FRAMES);
}

static ALWAYS_INLINE bool matches(const struct phrase *phrase, const struct phrase_key *key,
                                  const uint32_t *top)
{
    typedef uint64_t halves __attribute__((vector_size(sizeof(frames))));
    halves wrong = (halves)((phrase->callers ^ top_frames(top)) & ~(frames)(phrase->callers == BLOCK_NONE));
    uint64_t differs =
        wrong[0] | wrong[1] | (phrase->key.bits ^ key->bits) | (phrase->key.place ^ key->place);
#pragma GCC unroll 8
    for (unsigned i = 0; i < PHRASE_MARKS; i++)
        differs |= phrase->key.marks[i] ^ key->marks[i];
    return !differs;
}

static ALWAYS_INLINE struct phrase *find(const struct phrases *phrases, const struct phrase_key *key,
                                         uint64_t hash, const uint32_t *top)
{
    const uint32_t *slot = first_slot(phrases, hash);
    for (const uint32_t *end = slot + LONGEST_SEARCH; slot < end && *slot; slot++) {
        uint32_t index = *slot ^ slot_check(hash);
        if (LIKELY(index <= ENTRY_MASK && matches(entry_at(phrases, index), key, top)))
            return entry_at(phrases, index);
    }
    return NULL;
}

/* Most phrases that are met once never come again, so one is recorded on its second miss. */
static bool was_seen(struct phrases *phrases, uint64_t hash)
{
    uint16_t *sighting = &phrases->sightings[hash >> (64 - SIGHTING_BITS)], check = (uint16_t)(hash >> 24);
    bool seen = *sighting == check;
    *sighting = check;
    return seen;
}

static ALWAYS_INLINE uint32_t follow(struct phrases *phrases, struct walker *walker, struct tally *tally,
                                     struct phrase_draft *draft, bool timed)
{
    const struct trace_batch *batch = &walker->batch;
    uint64_t tag = (uint64_t)space_tag(&walker->space, walker->isa) << 32;
    uint32_t mark = walker->mark, bit = walker->bit, block = walker->block, followed = 0, *top = walker->top;
    struct phrase *phrase = entry_at(phrases, 0);
    while (mark + PHRASE_MARKS <= batch->mark_count) {
        struct phrase_key key = { .place = tag | block };
        if (batch->marks[mark + PHRASE_MARKS - 1].bit - bit <= PHRASE_BITS)
            read_key(&key, batch, mark, bit, true, timed);
        else
            read_key(&key, batch, mark, bit, false, timed);
        struct phrase *previous = phrase;
        phrase = entry_at(phrases, previous->successor);
        if (!matches(phrase, &key, top)) {
            uint64_t hash = hash_of(&key, *top);
            if (!(phrase = find(phrases, &key, hash, top))) {
                draft->key = key;
                draft->hash = hash;
                draft->top = was_seen(phrases, hash) ? top : NULL;
                break;
            }
            previous->successor = (uint32_t)(phrase - entry_at(phrases, 0));
        }
        __builtin_prefetch(entry_at(phrases, phrase->successor));
        __builtin_prefetch(&entry_at(phrases, phrase->successor)->pushed);
        if (UNLIKELY(phrase->uses % MOST_USES == 0))
            start_counting(phrases, phrase, tally);
        phrase->uses++;
        followed++;
#pragma GCC unroll 8
        for (unsigned i = 0; timed && i < PHRASE_MARKS; i++)
            phrase->cycles[i] += batch->cycles[mark + i];
        top -= phrase->pops;
        *(frames *)(top + 1) = phrase->pushed;
        top += phrase->pushes;
        block = phrase->next;
        mark += phrase->marks;
        bit += phrase->bits;
    }
    walker->mark = mark;
    walker->bit = bit;
    walker->block = block;
    walker->top = top;
    return followed;
}

MULTIVERSIONED uint32_t phrases_follow(struct phrases *phrases, struct walker *walker, struct tally *tally,
                                       struct phrase_draft *draft)
{
    draft->top = NULL;
    uint32_t followed = tally->steps.options.timed ? follow(phrases, walker, tally, draft, true)
                                                   : follow(phrases, walker, tally, draft, false);
    draft->callers = top_frames(walker->top);
    draft->lowest = walker->top;
    draft->first_mark = walker->mark;
    draft->first_bit = walker->bit;
    draft->length = 0;
    return followed;
}

void phrase_draft_add(struct phrase_draft *draft, const struct walker *walker, const struct step *step,
                      struct watched_step taken)
{
    /* A pop from an empty stack does nothing, which would not hold for a fuller one. */
    if (draft->length == PHRASE_STEPS || (step->growth < 0 && walker->top == walker->stack)) {
        draft->top = NULL;
        return;
    }
    draft->parts[draft->length++] =
        (struct phrase_part){ taken, (uint8_t)(walker->mark - draft->first_mark), false };
    draft->lowest = MIN(draft->lowest, walker->top + step->growth);
}

/* A program's phases have their own phrases, so a full table starts afresh. */
static struct phrase *add_entry(struct phrases *phrases, struct tally *tally)
{
    if (phrases->entries.used == phrases->entries.size) {
        phrases_settle(phrases, tally);
        phrases->entries.used = sizeof(struct phrase);
        phrases->parts.count = 0;
        phrases->first_parts.count = 1;
        entry_at(phrases, 0)->successor = 0;
        memset(phrases->slots.bytes, 0, phrases->slots.size);
    }
    return region_take(&phrases->entries, sizeof(struct phrase));
}

static struct phrase finish(const struct phrase_draft *draft, const struct walker *walker)
{
    struct phrase phrase = {
        .key = draft->key,
        .callers = draft->callers,
        .pushed = *(const frames *)(draft->lowest + 1),
        .next = walker->block,
        .pops = (uint8_t)(draft->top - draft->lowest),
        .pushes = (uint8_t)(walker->top - draft->lowest),
        .marks = (uint8_t)(walker->mark - draft->first_mark),
        .bits = (uint8_t)(walker->bit - draft->first_bit),
    };
    for (int i = 0; i < PHRASE_FRAMES - phrase.pops; i++)
        phrase.callers[i] = BLOCK_NONE;
    return phrase;
}

void phrases_keep(struct phrases *phrases, struct phrase_draft *draft, const struct walker *walker,
                  struct tally *tally)
{
    struct phrase phrase = finish(draft, walker);
    uint32_t instructions[PHRASE_MARKS] = { 0 };
    draft->parts[draft->length - 1].is_last = true;
    if (phrase.pops > PHRASE_FRAMES || phrase.pushes > PHRASE_FRAMES ||
        !vec_reserve(&phrases->parts, PHRASE_STEPS) || !vec_reserve(&phrases->first_parts, 1) ||
        (tally->steps.options.timed &&
         !measure_intervals(&phrase.key, draft->parts, phrase.marks, &tally->steps, instructions)))
        return;
    struct phrase *entry = add_entry(phrases, tally);
    if (!entry)
        return;
    *entry = phrase;
    phrases->first_parts.items[phrases->first_parts.count++] = (uint32_t)phrases->parts.count;
    memcpy(phrases->parts.items + phrases->parts.count, draft->parts, draft->length * sizeof *draft->parts);
    phrases->parts.count += draft->length;

    uint32_t *slot = first_slot(phrases, draft->hash);
    for (const uint32_t *last = slot + LONGEST_SEARCH - 1; slot < last && *slot;)
        slot++;
    *slot = slot_check(draft->hash) | (uint32_t)(entry - entry_at(phrases, 0));
}
