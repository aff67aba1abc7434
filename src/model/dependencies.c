/* The dependency bound: the cycle of values with the most latency for each iteration that it spans. */
#include "model/body.h"

/* The values that an operation makes, in the order it makes them. */
enum { VALUE_LOADED, VALUE_RESULT, VALUE_STEPPED, VALUES_PER_OPERATION };

#define NONE UINT32_MAX

struct dependency {
    uint32_t from, to; /* values */
    uint32_t age;      /* how many iterations earlier `from` was made */
    float latency;
};

struct value {
    double ready;
    uint32_t cause; /* the dependency that set `ready`, or NONE */
    uint32_t visitor;
};

struct graph {
    struct body *body;
    VEC(struct dependency) dependencies; /* by `to` */
    struct value *values;
    uint32_t value_count;
    uint32_t producer[REGISTER_COUNT];
    const struct instruction_class *maker[REGISTER_COUNT]; /* of each value, seen through eliminated moves */
};

static uint32_t value_of(size_t operation, unsigned kind)
{
    return (uint32_t)(operation * VALUES_PER_OPERATION + kind);
}

static bool depend(struct graph *graph, uint32_t to, unsigned source, float latency)
{
    uint32_t from = graph->producer[source];
    bool carried = from / VALUES_PER_OPERATION >= to / VALUES_PER_OPERATION;
    return from == NONE || vec_push(&graph->dependencies, (struct dependency){ from, to, carried, latency });
}

/* Some cores start a load early when its base has just been loaded and its offset is small. */
static float base_latency(const struct graph *graph, const struct operation *operation,
                          const struct cost *cost)
{
    const struct body *body = graph->body;
    uint32_t from = graph->producer[operation->location.base];
    float chase = (float)body->core->pipeline.pointer_chase_latency;
    if (chase == 0 || from == NONE || operation->location.offset >= 2048 ||
        (operation->traits & (TRAIT(INDEXED) | TRAIT(VECTOR))))
        return cost->load_latency;
    const struct operation *producer = &body->operations.items[from / VALUES_PER_OPERATION];
    return producer->is_copy && (producer->traits & TRAIT(LOAD)) ? chase : cost->load_latency;
}

static float forwarding_latency(const struct body *body, const struct operation *load,
                                const struct cost *cost)
{
    const struct core *core = body->core;
    trait_set traits = load->traits | (body->operations.items[cost->store].traits & TRAIT(VECTOR));
    traits |= cost->forwarding_fails ? TRAIT(PARTIAL) : 0;
    return core_row(core, &core->classes.items[CLASS_FORWARD], traits)->latency;
}

static bool link_load(struct graph *graph, size_t index)
{
    const struct operation *operation = &graph->body->operations.items[index];
    const struct cost *cost = &graph->body->costs.items[index];
    uint32_t loaded = value_of(index, VALUE_LOADED);
    if (cost->store != NO_STORE &&
        !vec_push(&graph->dependencies,
                  (struct dependency){ value_of(cost->store, VALUE_RESULT), loaded, cost->store_age,
                                       forwarding_latency(graph->body, operation, cost) }))
        return false;
    return depend(graph, loaded, operation->location.base, base_latency(graph, operation, cost)) &&
           depend(graph, loaded, operation->location.index, cost->load_latency) &&
           vec_push(&graph->dependencies,
                    (struct dependency){ loaded, value_of(index, VALUE_RESULT), 0, cost->latency });
}

static float source_latency(const struct graph *graph, size_t index, unsigned source)
{
    const struct cost *cost = &graph->body->costs.items[index];
    float latency = source == graph->body->operations.items[index].accumulator ? cost->accumulator_latency
                    : source == CARRY_FLAG || source == OTHER_FLAGS            ? cost->flags_latency
                                                                               : cost->latency;
    return graph->maker[source] == cost->class ? latency : latency + cost->bypass;
}

static bool link_operation(struct graph *graph, size_t index)
{
    const struct operation *operation = &graph->body->operations.items[index];
    const struct cost *cost = &graph->body->costs.items[index];
    if ((operation->traits & TRAIT(LOAD)) && !link_load(graph, index))
        return false;
    for (register_set reads = cost->reads; reads;) {
        unsigned source = take_register(&reads);
        if (!depend(graph, value_of(index, VALUE_RESULT), source, source_latency(graph, index, source)))
            return false;
    }
    return depend(graph, value_of(index, VALUE_STEPPED), operation->step.base, cost->step_latency) &&
           depend(graph, value_of(index, VALUE_STEPPED), operation->step.index, cost->step_latency);
}

static void note_writes(struct graph *graph, size_t index)
{
    const struct operation *operation = &graph->body->operations.items[index];
    const struct cost *cost = &graph->body->costs.items[index];
    register_set reads = cost->reads;
    bool is_eliminated = operation->is_copy && cost->latency == 0 && reads;
    const struct instruction_class *maker = is_eliminated ? graph->maker[take_register(&reads)] : cost->class;
    if (operation->stepped != NO_REGISTER)
        graph->producer[operation->stepped] = value_of(index, VALUE_STEPPED);
    for (register_set writes = operation->writes; writes;) {
        unsigned number = take_register(&writes);
        graph->producer[number] = value_of(index, VALUE_RESULT);
        graph->maker[number] = maker;
    }
}

static bool link_all(struct graph *graph)
{
    size_t count = graph->body->operations.count;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        graph->producer[number] = NONE;
    for (size_t i = 0; i < count; i++)
        note_writes(graph, i);
    for (size_t i = 0; i < count; i++) {
        if (!link_operation(graph, i))
            return false;
        note_writes(graph, i);
    }
    return true;
}

static double latency_of_one_pass(const struct graph *graph)
{
    double longest = 0;
    for (size_t i = 0; i < graph->body->costs.count; i++) {
        const struct cost *cost = &graph->body->costs.items[i];
        graph->values[value_of(i, VALUE_LOADED)].ready = cost->load_latency;
        graph->values[value_of(i, VALUE_RESULT)].ready = cost->latency;
        graph->values[value_of(i, VALUE_STEPPED)].ready = cost->step_latency;
    }
    vec_each(dependency, &graph->dependencies) {
        double *ready = &graph->values[dependency->to].ready;
        if (dependency->age == 0)
            *ready = MAX(*ready, graph->values[dependency->from].ready + dependency->latency);
    }
    for (uint32_t i = 0; i < graph->value_count; i++)
        longest = MAX(longest, graph->values[i].ready);
    return longest;
}

/* One round of Bellman-Ford, for iterations that start `period` cycles apart. Returns whether it moved. */
static bool relax(const struct graph *graph, double period)
{
    const double rounding = 1e-6;
    bool moved = false;
    for (uint32_t i = 0; i < graph->dependencies.count; i++) {
        const struct dependency *dependency = &graph->dependencies.items[i];
        double ready = graph->values[dependency->from].ready + dependency->latency - period * dependency->age;
        if (ready > graph->values[dependency->to].ready + rounding) {
            graph->values[dependency->to] = (struct value){ .ready = ready, .cause = i };
            moved = true;
        }
    }
    return moved;
}

static uint32_t source_of(const struct graph *graph, uint32_t value)
{
    uint32_t cause = graph->values[value].cause;
    return cause == NONE ? NONE : graph->dependencies.items[cause].from;
}

/* A value that is its own cause, or NONE. Such a cycle is slower than the period being tried. */
static uint32_t find_cycle(const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->value_count; i++)
        graph->values[i].visitor = NONE;
    for (uint32_t start = 0; start < graph->value_count; start++) {
        uint32_t at = start;
        for (; at != NONE && graph->values[at].visitor == NONE; at = source_of(graph, at))
            graph->values[at].visitor = start;
        if (at != NONE && graph->values[at].visitor == start)
            return at;
    }
    return NONE;
}

/* Marks the cycle through `start` as the critical chain, and returns its latency for each iteration. */
static double adopt_cycle(const struct graph *graph, uint32_t start)
{
    double latency = 0, iterations = 0;
    vec_each(cost, &graph->body->costs)
        cost->on_chain = false;
    uint32_t at = start;
    do {
        const struct dependency *dependency = &graph->dependencies.items[graph->values[at].cause];
        graph->body->costs.items[at / VALUES_PER_OPERATION].on_chain = true;
        latency += dependency->latency;
        iterations += dependency->age;
        at = dependency->from;
    } while (at != start);
    return latency / iterations;
}

/* Raises the period to that of each cycle that cannot keep up with it, until all can. */
static double slowest_cycle(const struct graph *graph)
{
    for (double period = 0;;) {
        uint32_t cycle = NONE;
        for (uint32_t i = 0; i < graph->value_count; i++)
            graph->values[i] = (struct value){ .cause = NONE };
        while (cycle == NONE && relax(graph, period))
            cycle = find_cycle(graph);
        double slower = cycle == NONE ? 0 : adopt_cycle(graph, cycle);
        if (slower <= period)
            return period;
        period = slower;
    }
}

bool bound_dependencies(struct body *body)
{
    struct graph graph = { .body = body, .value_count = value_of(body->operations.count, 0) };
    graph.values = calloc(graph.value_count, sizeof *graph.values);
    bool ok = graph.values && link_all(&graph);
    if (ok) {
        body->prediction.latency = latency_of_one_pass(&graph);
        body->prediction.bounds[BOUND_DEPENDENCY] = slowest_cycle(&graph);
    }
    free(graph.values);
    vec_free(&graph.dependencies);
    return ok;
}
