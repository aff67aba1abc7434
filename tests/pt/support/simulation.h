/* A simulated CPU that runs random code, and so knows both the trace and the truth. */
#pragma once

#include "pt/support/code.h"
#include "pt/support/tracer.h"

enum unit { UNIT_MAIN, UNIT_SECOND, UNIT_OTHER_PROCESS, UNIT_KERNEL, UNITS };
enum { FIRST_PID = 100, PROCESSES = 2 };

struct place {
    enum unit unit;
    size_t index;
};

/* An instruction that ran while tracing was on. */
struct executed {
    struct place place;
    uint8_t process;
    uint64_t edge_to;    /* the target of a branch that was taken, if the trace shows it; else 0 */
    size_t trace_offset; /* the size of the trace when it began */
    size_t proven_at;    /* a size of trace that shows it ran */
};

struct process_switch {
    uint64_t time;
    uint8_t process;
};

struct simulation {
    uint64_t seed;
    uint32_t features;
    struct random_code units[UNITS];
    struct tracer tracer;
    VEC(struct executed) path;
    VEC(struct process_switch) switches;
    uint64_t overflows, transactions, aborts;
};

/* Runs about `length` instructions. `features` are enum feature, less those that do not go together. */
void simulate(struct simulation *simulation, uint64_t seed, uint32_t features, size_t length);
void simulation_free(struct simulation *simulation);

/* The family 6 model that has the simulated errata. */
unsigned simulation_cpu_model(const struct simulation *simulation);

static inline uint64_t place_address(const struct simulation *simulation, struct place place)
{
    return simulation->units[place.unit].operations.items[place.index].address;
}
