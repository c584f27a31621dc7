/* Shares a fixed amount, such as memory, among jobs on the loop. Those that do not fit wait.
 * The oldest of them goes ahead all the same, outside the amount, and so one at a time. A large job
 * therefore neither starves nor holds up the small ones. */
#pragma once

#include <event2/event.h>
#include <stdbool.h>

struct budget;

/* The caller fills the first part and zeroes the rest. It must not move until it is released. */
struct budget_claim {
    size_t size;
    void (*on_granted)(void *context);
    void *context;

    struct budget *budget;
    bool is_granted;
    struct budget_claim *prev;
    struct budget_claim *next;
};

struct budget *budget_new(struct event_base *loop, size_t limit);

/* Every claim must have been released. */
void budget_free(struct budget *budget);

/* True if it is granted at once. Otherwise its callback follows, in a turn of the loop of its own.
 */
bool budget_claim(struct budget *budget, struct budget_claim *claim);

/* Ends a claim, whether it is granted, waits, or was never made. */
void budget_release(struct budget_claim *claim);
