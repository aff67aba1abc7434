#include "flow/phrases.h"

#include "flow/cycles.h"

enum {
    ENTRY_BITS = 16,
    FEWEST_SLOT_BITS = 10,
    SLOTS_PER_ENTRY = 4,
    ENTRY_MASK = (1 << ENTRY_BITS) - 1,
    SIGHTING_BITS = 16,
    /* Contexts of one phrase share a hash, so a search is cut short. */
    LONGEST_SEARCH = 8,
};

bool phrases_init(struct phrases *phrases, size_t memory)
{
    *phrases = (struct phrases){
        .slots = calloc((SLOTS_PER_ENTRY << ENTRY_BITS) + LONGEST_SEARCH, sizeof *phrases->slots),
        .slot_bits = FEWEST_SLOT_BITS,
        .sightings = table_alloc(1 << SIGHTING_BITS, sizeof *phrases->sightings),
    };
    return phrases->slots && phrases->sightings &&
           region_reserve(&phrases->entries, MIN(memory, sizeof(struct phrase) << ENTRY_BITS)) &&
           region_reserve(&phrases->cycles, PHRASE_MARKS * sizeof(uint64_t) << ENTRY_BITS) &&
           region_take(&phrases->entries, sizeof(struct phrase)) &&
           vec_push(&phrases->origins, (struct phrase_origin){ 0 });
}

void phrases_free(struct phrases *phrases)
{
    region_free(&phrases->entries);
    region_free(&phrases->cycles);
    free(phrases->slots);
    vec_free(&phrases->parts);
    vec_free(&phrases->origins);
    vec_free(&phrases->used);
    free(phrases->sightings);
}

static struct phrase *entry_at(const struct phrases *phrases, uint32_t index)
{
    return (struct phrase *)phrases->entries.bytes + index;
}

static uint64_t *cycles_of(const struct phrases *phrases, const struct phrase *phrase)
{
    return (uint64_t *)phrases->cycles.bytes + (phrase - entry_at(phrases, 0)) * PHRASE_MARKS;
}

static uint32_t *first_slot(const struct phrases *phrases, uint64_t hash)
{
    return phrases->slots + (hash >> (64 - phrases->slot_bits));
}

static uint32_t slot_check(uint64_t hash)
{
    return (uint32_t)(hash >> 13) & ~(uint32_t)ENTRY_MASK;
}

static bool mark_has_cycles(const struct phrase *phrase, unsigned mark)
{
    return phrase->marks_with_cycles >> mark & 1;
}

/* The instructions of each interval, under the mark that ends it. False if some cycles have none to go to. */
static bool measure_intervals(const struct phrase *phrase, const struct phrase_part *parts,
                              const struct steps *steps, uint32_t *instructions)
{
    do
        instructions[parts->mark] += steps_at(steps, parts->taken.step)->instructions;
    while (!parts++->is_last);
    for (unsigned mark = 0; mark < phrase->marks; mark++) {
        if (!mark_has_cycles(phrase, mark) && mark + 1 < phrase->marks)
            instructions[mark + 1] += instructions[mark];
        else if (!instructions[mark])
            return false;
    }
    return true;
}

static void expand(const struct phrases *phrases, struct phrase *phrase, struct tally *tally)
{
    const struct phrase_part *part =
        phrases->parts.items + phrases->origins.items[phrase - entry_at(phrases, 0)].first_part;
    uint32_t instructions[PHRASE_MARKS] = { 0 };
    uint64_t rates[PHRASE_MARKS + 1] = { 0 }, *cycles = cycles_of(phrases, phrase);
    if (tally->steps.options.timed && measure_intervals(phrase, part, &tally->steps, instructions)) {
        for (unsigned mark = phrase->marks; mark--;) {
            bool ends_interval = mark_has_cycles(phrase, mark);
            rates[mark] = ends_interval ? cycles[mark] * cycle_share(instructions[mark]) : rates[mark + 1];
            tally->cycles += cycles[mark];
        }
    }
    do
        tally_step(tally, part->taken, phrase->uses, rates[part->mark]);
    while (!part++->is_last);
    phrase->uses = 0;
    if (tally->steps.options.timed)
        memset(cycles, 0, PHRASE_MARKS * sizeof *cycles);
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

/* A macro, since a function could not return such a vector on every x86-64. */
#define cycles_at(batch, mark)                                                                               \
    __builtin_convertvector(*(const mark_cycles *)((batch)->cycles + (mark)), mark_words)
typedef uint32_t mark_cycles
    __attribute__((vector_size(PHRASE_MARKS * sizeof(uint32_t)), aligned(4), may_alias));

/* Leaves the key's bits uncut, since comparing them needs only the span of the other side. */
static ALWAYS_INLINE void read_key(struct phrase_key *key, const struct trace_batch *batch,
                                   uint32_t first_mark, uint32_t bit, bool timed)
{
    typedef int64_t signed_words __attribute__((vector_size(sizeof(mark_words))));
    _Static_assert(sizeof(struct trace_mark) == 16 && offsetof(struct trace_mark, bit) == 8, "layout");
    const struct trace_mark *marks = batch->marks + first_mark;
    const mark_words *pairs = (const mark_words *)marks;
    mark_words values = __builtin_shufflevector(pairs[0], pairs[1], 0, 4, 2, 6);
    mark_words places = __builtin_shufflevector(pairs[0], pairs[1], 1, 5, 3, 7);
    mark_words distances = (places & UINT32_MAX) - bit, kinds = places >> 32;
    if (timed)
        values ^= (mark_words)(cycles_at(batch, first_mark) != 0) & (uint64_t)1 << 54;
    key->marks =
        (values ^ distances << 56 ^ kinds << 62) | (mark_words)((signed_words)distances > PHRASE_BITS);
    key->bits = load_u64(batch->bits + bit / 8) >> bit % 8;
}

/* A key has the bits up to the last mark that is near enough, or all if there is none. */
static ALWAYS_INLINE uint32_t span_of(const struct trace_mark *marks, uint32_t bit)
{
    uint32_t span = PHRASE_BITS;
#pragma GCC unroll 8
    for (unsigned i = 0; i < PHRASE_MARKS; i++)
        span = marks[i].bit - bit <= PHRASE_BITS ? marks[i].bit - bit : span;
    return span;
}

static ALWAYS_INLINE uint64_t cut_bits(uint64_t bits, uint32_t span)
{
    return bits & (((uint64_t)1 << span) - 1);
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

static ALWAYS_INLINE const frames *top_frames(const uint32_t *top)
{
    return (const frames *)(top + 1 - PHRASE_FRAMES);
}

/* The stack was just written, and a load that spans two stores waits for both to retire. Most phrases return
 * through so few frames that those can be read singly. */
static ALWAYS_INLINE uint32_t callers_differ(const struct phrase *phrase, const uint32_t *top)
{
    enum { READ_SINGLY = 3 };
    static const uint32_t compared[PHRASE_FRAMES + 1][READ_SINGLY + 1] = {
        [1] = { UINT32_MAX },
        [2] = { UINT32_MAX, UINT32_MAX },
        [3 ... PHRASE_FRAMES] = { UINT32_MAX, UINT32_MAX, UINT32_MAX },
    };
    uint32_t differs = 0;
#pragma GCC unroll 4
    for (int depth = 0; depth < READ_SINGLY; depth++)
        differs |= (phrase->callers[PHRASE_FRAMES - 1 - depth] ^ top[-depth]) & compared[phrase->pops][depth];
    for (int depth = READ_SINGLY; UNLIKELY(depth < phrase->pops); depth++)
        differs |= phrase->callers[PHRASE_FRAMES - 1 - depth] ^ top[-depth];
    return differs;
}

static ALWAYS_INLINE bool matches(const struct phrase *phrase, const struct phrase_key *key,
                                  const uint32_t *top)
{
    typedef uint64_t two_words __attribute__((vector_size(16)));
    mark_words wrong = phrase->key.marks ^ key->marks;
    two_words folded =
        __builtin_shufflevector(wrong, wrong, 0, 1) | __builtin_shufflevector(wrong, wrong, 2, 3);
    return !(folded[0] | folded[1] | (phrase->key.bits ^ cut_bits(key->bits, phrase->span)) |
             (phrase->key.place ^ key->place) | callers_differ(phrase, top));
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
    const uint32_t mark_count = batch->mark_count;
    struct phrase *const entries = entry_at(phrases, 0), *phrase = entries;
    while (mark + PHRASE_MARKS <= mark_count) {
        struct phrase_key key = { .place = tag | block };
        read_key(&key, batch, mark, bit, timed);
        struct phrase *previous = phrase;
        phrase = entries + previous->successor;
        if (UNLIKELY(!matches(phrase, &key, top))) {
            uint32_t span = span_of(batch->marks + mark, bit);
            key.bits = cut_bits(key.bits, span);
            uint64_t hash = hash_of(&key, *top);
            if (!(phrase = find(phrases, &key, hash, top))) {
                draft->key = key;
                draft->hash = hash;
                draft->span = span;
                draft->top = was_seen(phrases, hash) ? top : NULL;
                break;
            }
            previous->successor = (uint16_t)(phrase - entries);
        }
        __builtin_prefetch(entries + phrase->successor);
        __builtin_prefetch(&entries[phrase->successor].pushed);
        if (UNLIKELY(phrase->uses % MOST_USES == 0))
            start_counting(phrases, phrase, tally);
        phrase->uses++;
        followed++;
        if (timed)
            *(mark_words *)cycles_of(phrases, phrase) += cycles_at(batch, mark);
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
    draft->callers = *top_frames(walker->top);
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

static void add_slot(struct phrases *phrases, uint32_t entry)
{
    uint64_t hash = phrases->origins.items[entry].hash;
    uint32_t *slot = first_slot(phrases, hash);
    for (const uint32_t *last = slot + LONGEST_SEARCH - 1; slot < last && *slot;)
        slot++;
    *slot = slot_check(hash) | entry;
}

static void fill_slots(struct phrases *phrases)
{
    memset(phrases->slots, 0, (((size_t)1 << phrases->slot_bits) + LONGEST_SEARCH) * sizeof *phrases->slots);
    for (uint32_t entry = 1; entry < phrases->origins.count; entry++)
        add_slot(phrases, entry);
}

/* A program's phases have their own phrases, so a full table starts afresh. */
static struct phrase *add_entry(struct phrases *phrases, struct tally *tally)
{
    if (phrases->entries.used == phrases->entries.size) {
        phrases_settle(phrases, tally);
        phrases->entries.used = sizeof(struct phrase);
        phrases->parts.count = 0;
        phrases->origins.count = 1;
        entry_at(phrases, 0)->successor = 0;
        fill_slots(phrases);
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
        .span = (uint8_t)draft->span,
        .pops = (uint8_t)(draft->top - draft->lowest),
        .pushes = (uint8_t)(walker->top - draft->lowest),
        .marks = (uint8_t)(walker->mark - draft->first_mark),
        .bits = (uint8_t)(walker->bit - draft->first_bit),
    };
    for (unsigned i = 0; i < phrase.marks; i++)
        phrase.marks_with_cycles |= (uint8_t)((walker->batch.cycles[draft->first_mark + i] != 0) << i);
    return phrase;
}

void phrases_keep(struct phrases *phrases, struct phrase_draft *draft, const struct walker *walker,
                  struct tally *tally)
{
    struct phrase phrase = finish(draft, walker);
    uint32_t instructions[PHRASE_MARKS] = { 0 };
    draft->parts[draft->length - 1].is_last = true;
    if (phrase.pops > PHRASE_FRAMES || phrase.pushes > PHRASE_FRAMES ||
        !vec_reserve(&phrases->parts, PHRASE_STEPS) || !vec_reserve(&phrases->origins, 1) ||
        (tally->steps.options.timed &&
         !measure_intervals(&phrase, draft->parts, &tally->steps, instructions)))
        return;
    struct phrase *entry = add_entry(phrases, tally);
    if (!entry)
        return;
    *entry = phrase;
    if (tally->steps.options.timed)
        memset(cycles_of(phrases, entry), 0, PHRASE_MARKS * sizeof(uint64_t));
    phrases->origins.items[phrases->origins.count++] =
        (struct phrase_origin){ draft->hash, (uint32_t)phrases->parts.count };
    memcpy(phrases->parts.items + phrases->parts.count, draft->parts, draft->length * sizeof *draft->parts);
    phrases->parts.count += draft->length;

    if (phrases->origins.count * SLOTS_PER_ENTRY <= (size_t)1 << phrases->slot_bits) {
        add_slot(phrases, (uint32_t)(entry - entry_at(phrases, 0)));
    } else {
        phrases->slot_bits++;
        fill_slots(phrases);
    }
}
