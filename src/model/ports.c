/* The port bound: the set of ports with the most work that can go nowhere else, for each port in it. */
#include "model/body.h"

/* Real cores have a few dozen unions of port sets. A made-up table gets the best of this many. */
enum { MOST_UNIONS = 1024, BALANCING_ROUNDS = 2000 };

/* All the work that can go to the same ports, and how it is shared among them. */
struct demand {
    port_set ports;
    double cycles;
    double share[MOST_PORTS];
};

typedef VEC(struct demand) demand_list;

static struct demand *demand_for(const demand_list *demands, port_set ports)
{
    vec_each(demand, demands)
        if (demand->ports == ports)
            return demand;
    return NULL;
}

static bool gather_demands(const struct body *body, demand_list *demands)
{
    vec_each(cost, &body->costs)
        for (const struct port_use *use = cost->uses; use < cost->uses + cost->use_count; use++) {
            struct demand *demand = demand_for(demands, use->ports);
            if (demand)
                demand->cycles += use->cycles;
            else if (!vec_push(demands, (struct demand){ .ports = use->ports, .cycles = use->cycles }))
                return false;
        }
    return true;
}

static void add_union(port_set *unions, size_t *count, port_set ports)
{
    for (size_t i = 0; i < *count; i++)
        if (unions[i] == ports)
            return;
    if (*count < MOST_UNIONS)
        unions[(*count)++] = ports;
}

/* Only unions of overlapping sets need trying: a union of disjoint ones is no busier than its busiest part.
 */
bool bound_ports(struct body *body)
{
    struct prediction *prediction = &body->prediction;
    demand_list demands = { 0 };
    port_set unions[MOST_UNIONS];
    size_t count = 0;
    bool ok = gather_demands(body, &demands);
    vec_each(demand, &demands)
        add_union(unions, &count, demand->ports);
    for (size_t i = 0; i < count; i++) {
        double cycles = 0;
        vec_each(demand, &demands) {
            if (!(demand->ports & ~unions[i]))
                cycles += demand->cycles;
            else if (demand->ports & unions[i])
                add_union(unions, &count, demand->ports | unions[i]);
        }
        cycles /= __builtin_popcount(unions[i]);
        if (cycles > prediction->bounds[BOUND_PORTS]) {
            prediction->bounds[BOUND_PORTS] = cycles;
            prediction->busiest_ports = unions[i];
        }
    }
    vec_free(&demands);
    return ok;
}

static bool reshare(struct demand *demand, const double *load, unsigned port_count)
{
    const double negligible = 1e-7;
    double wanted[MOST_PORTS], total = 0;
    bool moved = false;
    for (unsigned port = 0; port < port_count; port++)
        total += wanted[port] = load[port] > 0 ? demand->share[port] / load[port] : demand->share[port];
    for (unsigned port = 0; port < port_count; port++) {
        double share = wanted[port] < total * negligible ? 0 : wanted[port] / total;
        moved |= share - demand->share[port] > negligible;
        demand->share[port] = share;
    }
    return moved;
}

/* Moves each demand's shares away from its busier ports. Repeated, this levels the ports. Returns
 * whether any share moved by enough to show. */
static bool rebalance(const demand_list *demands, unsigned port_count)
{
    double load[MOST_PORTS] = { 0 };
    vec_each(demand, demands)
        for (unsigned port = 0; port < port_count; port++)
            load[port] += demand->cycles * demand->share[port];
    bool moved = false;
    vec_each(demand, demands)
        moved |= reshare(demand, load, port_count);
    return moved;
}

bool spread_over_ports(const struct body *body, float (*pressure)[MOST_PORTS])
{
    unsigned port_count = body->core->port_count;
    demand_list demands = { 0 };
    bool ok = gather_demands(body, &demands);
    vec_each(demand, &demands)
        for (unsigned port = 0; port < port_count; port++)
            demand->share[port] = (double)(demand->ports >> port & 1) / __builtin_popcount(demand->ports);
    for (int round = 0; round < BALANCING_ROUNDS; round++)
        if (!rebalance(&demands, port_count))
            break;
    for (size_t i = 0; ok && i < body->costs.count; i++) {
        const struct cost *cost = &body->costs.items[i];
        for (const struct port_use *use = cost->uses; use < cost->uses + cost->use_count; use++) {
            const struct demand *demand = demand_for(&demands, use->ports);
            for (unsigned port = 0; demand && port < port_count; port++)
                pressure[i][port] += (float)(use->cycles * demand->share[port]);
        }
    }
    vec_free(&demands);
    return ok;
}
