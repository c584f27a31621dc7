#include "lib/base/budget.h"

#include "lib/base/memory.h"
#include "lib/base/timer.h"

#include <stdlib.h>
#include <utlist.h>

struct budget {
    size_t left;
    const struct budget_claim *outside;
    struct budget_claim *waiting; /* the oldest first */
    struct event *turn;
};

static bool grant(struct budget *budget, struct budget_claim *claim)
{
    bool is_oldest = !budget->waiting || claim == budget->waiting;
    if (claim->size <= budget->left)
        budget->left -= claim->size;
    else if (is_oldest && !budget->outside)
        budget->outside = claim;
    else
        return false;
    return claim->is_granted = true;
}

static void on_turn(evutil_socket_t fd, short what, void *context)
{
    (void)fd;
    (void)what;
    struct budget *budget = context;
    struct budget_claim *claim = budget->waiting;
    while (claim && !grant(budget, claim))
        claim = claim->next;
    if (!claim)
        return;
    DL_DELETE(budget->waiting, claim);
    timer_set(budget->turn, 0);
    claim->on_granted(claim->context);
}

struct budget *budget_new(struct event_base *loop, size_t limit)
{
    struct budget *budget = memory_alloc(sizeof *budget);
    *budget = (struct budget){limit, .turn = memory_check(evtimer_new(loop, on_turn, budget))};
    return budget;
}

void budget_free(struct budget *budget)
{
    event_free(budget->turn);
    free(budget);
}

bool budget_claim(struct budget *budget, struct budget_claim *claim)
{
    claim->budget = budget;
    if (grant(budget, claim))
        return true;
    DL_APPEND(budget->waiting, claim);
    return false;
}

void budget_release(struct budget_claim *claim)
{
    struct budget *budget = STEAL(claim->budget);
    if (!budget)
        return;
    if (!claim->is_granted)
        DL_DELETE(budget->waiting, claim);
    else if (claim == budget->outside)
        budget->outside = NULL;
    else
        budget->left += claim->size;
    claim->is_granted = false;
    if (budget->waiting)
        timer_set(budget->turn, 0);
}
