/* The clock, and the events that are due on it. */
#ifndef SCHEDULE_H
#define SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

#include "simulator.h"

typedef struct Event {
    struct Event *next;
    void (*run)(struct Event *); /* NULL for a core's next instruction, which the main loop inlines */
    Cycle due;                   /* kept outside the wheel only */
    bool is_requested;
    bool is_outside; /* the cluster, and so on the other clock */
} Event;

enum { WHEEL_SLOTS = 32 };

extern Cycle now;

/* The cluster's events of the next cycles, by cycle modulo WHEEL_SLOTS. The last one scheduled for a cycle runs first.
 *
 * That order decides who wins a bank, and whether a refill gets ahead of a transfer. One cycle's difference then changes
 * every later victim of the cache, so the order is GVSoC's in every detail. */
extern Event *wheel[WHEEL_SLOTS];
extern uint32_t busy_slots; /* a bit for each */
extern bool is_wheel_turning;

void schedule_distant(Event *event, Cycle delay);

/* Moves the clock to the next cycle in which the cluster has events, and returns them, or NULL if none will ever come.
 * The events outside the cluster run on the way, through `run`. */
Event *next_cluster_events(void (*run)(Event *));

static inline void schedule_at(Event *event, Cycle cycle)
{
    const uint32_t slot = (uint64_t)cycle % WHEEL_SLOTS;
    event->next = wheel[slot];
    wheel[slot] = event;
    busy_slots |= 1u << slot;
}

static inline void schedule(Event *event, Cycle delay)
{
    if (delay < WHEEL_SLOTS && is_wheel_turning && !event->is_outside) schedule_at(event, now + delay);
    else schedule_distant(event, delay);
}

/* Runs the event in the next cycle, once however often it is requested. */
static inline void request(Event *event)
{
    if (!event->is_requested) schedule(event, 1);
    event->is_requested = true;
}

/* Something that serves one request at a time, such as a memory bank or a bus. */
typedef struct {
    Cycle free_at;
} Resource;

/* Books the resource for `duration` cycles, and returns how long the caller waits for its turn. */
static inline Cycle occupy(Resource *resource, Cycle duration)
{
    const Cycle start = resource->free_at > now ? resource->free_at : now;
    resource->free_at = start + duration;
    return start - now;
}

#endif
