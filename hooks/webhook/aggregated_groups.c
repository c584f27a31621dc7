#include "hooks/webhook/aggregated_groups.h"

#include "hooks/common/informer.h"
#include "hooks/webhook/aggregation.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"

enum {
    RECALL_MS = 15000 /* for the client to try again, and for the informer to see what it did */
};

struct aggregated_groups {
    struct hook *hook;
    struct informer *apiservices;
    json_t *known;    /* NULL unless the informer is current */
    json_t *recalled; /* until when, by group */
    json_t *unjudged; /* whose rules may not be acting; NULL if that is not known */
};

static void update(struct aggregated_groups *groups)
{
    if (!informer_is_current(groups->apiservices))
        return;
    json_auto_t *before = groups->known;
    groups->known = aggregation_find_groups(informer_list(groups->apiservices, ""));
    if (!json_equal(before, groups->known))
        hook_wake(groups->hook, 0);
}

static void on_apiservice(const char *name, json_t *kept, void *groups)
{
    (void)name;
    (void)kept;
    update(groups);
}

static void on_health(const char *failure, void *groups)
{
    if (failure)
        json_decref(STEAL(((struct aggregated_groups *)groups)->known));
    update(groups);
}

static void release(void *resource)
{
    const struct aggregated_groups *groups = resource;
    json_decref(groups->known);
    json_decref(groups->recalled);
    json_decref(groups->unjudged);
}

struct aggregated_groups *aggregated_groups_new(struct hook *hook)
{
    struct aggregated_groups *groups = arena_alloc(&hook->arena, sizeof *groups);
    groups->hook = hook;
    groups->recalled = json_object();
    if (hook->has_webhook)
        groups->apiservices = informer_start(
            hook, &all_apiservices,
            (struct subscriber){on_apiservice, on_health, groups, .is_optional = true});
    update(groups);
    return hook_own(hook, groups, release);
}

json_t *aggregated_groups_choose(struct aggregated_groups *groups, struct task *run,
                                 json_t *entries)
{
    json_t *chosen = groups->known ? json_copy(groups->known) : aggregation_find_withheld(entries);
    const char *group = NULL;
    json_t *until_ms = NULL;
    void *next = NULL;
    json_object_foreach_safe(groups->recalled, next, group, until_ms) {
        int64_t left_ms = json_integer_value(until_ms) - clock_now_ms();
        if (left_ms <= 0 || (groups->known && !json_object_get(groups->known, group))) {
            json_object_del(groups->recalled, group);
            continue;
        }
        json_object_del(chosen, group);
        task_again(run, left_ms);
    }
    json_object_update(groups->unjudged, chosen);
    return chosen;
}

void aggregated_groups_note_effect(struct aggregated_groups *groups, json_t *validating,
                                   json_t *mutating)
{
    json_auto_t *first = json_pack("{s:O*}", "own", validating);
    json_auto_t *second = json_pack("{s:O*}", "own", mutating);
    json_decref(groups->unjudged);
    groups->unjudged = aggregation_find_withheld(first);
    json_object_update_new(groups->unjudged, aggregation_find_withheld(second));
}

bool aggregated_groups_recall(struct aggregated_groups *groups, const char *group)
{
    json_object_set_new(groups->recalled, group, json_integer(clock_now_ms() + RECALL_MS));
    hook_wake(groups->hook, 0);
    return groups->unjudged && !json_object_get(groups->unjudged, group);
}
