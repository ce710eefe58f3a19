#include "schedule.h"

#include <stddef.h>

Cycle now;
Event *wheel[WHEEL_SLOTS];
uint32_t busy_slots;
bool is_wheel_turning;

static Event *distant, *outside; /* each sorted by due cycle */
static bool must_refill;
static uint32_t turns; /* the cycles in which the wheel was not empty */

void schedule_distant(Event *event, Cycle delay)
{
    Event **place = event->is_outside ? &outside : &distant;
    event->due = now + delay;
    while (*place && (*place)->due < event->due) place = &(*place)->next;
    event->next = *place;
    *place = event;
    must_refill |= !event->is_outside;
}

static Event *pop(Event **list)
{
    Event *first = *list;
    *list = first->next;
    return first;
}

static void run_outside(void (*run)(Event *))
{
    is_wheel_turning = false;
    while (outside && outside->due == now) run(pop(&outside));
    is_wheel_turning = true;
}

Event *next_cluster_events(void (*run)(Event *))
{
    for (;;) {
        if (busy_slots) {
            now++;
            must_refill |= ++turns % WHEEL_SLOTS == 0;
        } else {
            if (!distant && !outside) return NULL;
            now = (!distant || (outside && outside->due < distant->due) ? outside : distant)->due;
            must_refill = distant && distant->due == now;
        }
        run_outside(run);
        while (must_refill && distant && distant->due < now + WHEEL_SLOTS) {
            Event *event = pop(&distant);
            schedule_at(event, event->due);
        }
        must_refill = false;

        const uint32_t slot = (uint64_t)now % WHEEL_SLOTS;
        Event *events = wheel[slot];
        wheel[slot] = NULL;
        busy_slots &= ~(1u << slot);
        if (events) return events;
    }
}
