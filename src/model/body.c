#include "model/body.h"

#include "base/error.h"

const char *bound_name(enum bound bound)
{
    static const char *const names[BOUND_COUNT] = {
        [BOUND_DEPENDENCY] = "dependency",
        [BOUND_PORTS] = "ports",
        [BOUND_ISSUE] = "issue",
        [BOUND_BRANCHES] = "branches",
        [BOUND_LOOP_BUFFER] = "loop-buffer",
        [BOUND_UOP_CACHE] = "uop-cache",
        [BOUND_DECODERS] = "decoders",
        [BOUND_PREDECODER] = "predecoder",
    };
    return names[bound];
}

static void choose_bottleneck(struct prediction *prediction)
{
    const double rounding = 1e-6;
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (prediction->bounds[bound] > prediction->cycles + rounding) {
            prediction->cycles = prediction->bounds[bound];
            prediction->bottleneck = bound;
        }
    for (enum bound bound = 0; bound < BOUND_COUNT; bound++)
        if (bound != prediction->bottleneck)
            prediction->lifted = MAX(prediction->lifted, prediction->bounds[bound]);
}

/* Returns whether any operation has a second latency. */
static bool swap_idle_latencies(struct body *body)
{
    bool any = false;
    vec_each(cost, &body->costs)
        if (cost->idle_latency > 0) {
            float latency = cost->latency;
            cost->latency = cost->idle_latency;
            cost->idle_latency = latency;
            any = true;
        }
    return any;
}

/* The scheduler stays nearly empty only if the back end outruns the front end. */
static bool bound_dependencies_as_scheduled(struct body *body)
{
    const double *bounds = body->prediction.bounds;
    double front_end = 0;
    for (enum bound bound = BOUND_ISSUE; bound < BOUND_COUNT; bound++)
        front_end = MAX(front_end, bounds[bound]);
    if (bounds[BOUND_PORTS] < front_end && swap_idle_latencies(body)) {
        if (!bound_dependencies(body))
            return false;
        if (bounds[BOUND_DEPENDENCY] <= front_end)
            return true;
        swap_idle_latencies(body);
    }
    return bound_dependencies(body);
}

bool body_predict(struct body *body, struct taken_error *err)
{
    if (body->operations.count > MOST_BODY_INSTRUCTIONS)
        return fail_with(err, TAKEN_LIMIT, "a region can hold at most %d instructions",
                         MOST_BODY_INSTRUCTIONS);
    body->prediction = (struct prediction){ 0 };
    if (!price_operations(body))
        return fail_no_memory(err);
    find_forwarded_stores(body);
    bound_front_end(body);
    if (!bound_ports(body) || !bound_dependencies_as_scheduled(body))
        return fail_no_memory(err);
    choose_bottleneck(&body->prediction);
    return true;
}

void body_assume_straight_path(struct body *body)
{
    vec_each(operation, &body->operations) {
        const struct instruction *flow = &operation->flow;
        bool closes_loop = operation == vec_last(&body->operations) && !body->unrolled;
        bool is_branch = flow->branch >= BRANCH_JUMP && flow->branch <= BRANCH_RETURN;
        if (is_branch && (!flow->conditional || closes_loop))
            operation->traits |= TRAIT(TAKEN);
    }
}

void body_free(struct body *body)
{
    vec_free(&body->operations);
    vec_free(&body->costs);
}
