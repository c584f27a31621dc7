#include "admission/plugins/scc/refusal.h"

#include "admission/plugins/guard.h"
#include "lib/base/buffer.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_MESSAGE_BYTES = 32 << 10
};

static const char restricted_hint[] =
    "no access to scc/restricted: Forbidden: the pod fails to validate against the `restricted-v2` "
    "security context constraint, but would validate successfully against the `restricted` "
    "security "
    "context constraint";

struct attempt {
    size_t distance;
    size_t place;
    const char *errors;
};

struct attempts {
    struct attempt *items;
    size_t count;
};

/* How many fields are at fault. One may be reported several times, as by each container. */
static size_t count_fields(const struct fit *fit)
{
    json_auto_t *fields = json_object();
    FOR_EACH(violation, fit)
        json_object_set_nocheck(fields, violation->field, json_true());
    return json_object_size(fields) + fit->unlisted;
}

static struct attempt attempt(struct arena *arena, const struct scc *scc, const struct scc_pod *pod)
{
    if (scc->problem)
        return (struct attempt){.distance = SIZE_MAX,
                                .errors = arena_format(arena, "provider %s: the SCC is invalid: %s",
                                                       scc->name, scc->problem)};
    AUTO_FIT struct fit fit = {.scc = scc, .pod = pod};
    struct buffer errors = {0};
    fit_compute(&fit);
    FOR_EACH(violation, &fit)
        buffer_format(&errors, "%sprovider %s: %s: %s", errors.length > 0 ? ", " : "", scc->name,
                      violation->path, violation->error);
    if (fit.unlisted > 0)
        buffer_add_text(&errors, ", and more");
    if (fit.count == 0)
        buffer_format(&errors, "provider %s: it would have to set fields that cannot change now",
                      scc->name);
    return (struct attempt){.distance = fit.count > 0 ? count_fields(&fit) : SIZE_MAX - 1,
                            .errors = buffer_finish(arena, &errors)};
}

static int compare_attempts(const void *left_pointer, const void *right_pointer)
{
    const struct attempt *left = left_pointer;
    const struct attempt *right = right_pointer;
    if (left->distance != right->distance)
        return left->distance < right->distance ? -1 : 1;
    return left->place < right->place ? -1 : 1;
}

/* What those who come from OpenShift 3 run into. */
static bool needs_restricted(const struct scc *scc, const struct scc_pod *pod)
{
    if (!text_equal(scc->name, "restricted") || scc->problem)
        return false;
    AUTO_FIT struct fit fit = {.scc = scc, .pod = pod, .is_brief = true};
    fit_compute(&fit);
    return !fit_has_violations(&fit);
}

static struct texts list_errors(struct arena *arena, struct attempts *attempts)
{
    struct texts errors = {0};
    size_t bytes = 0;
    if (attempts->count > 1)
        qsort(attempts->items, attempts->count, sizeof *attempts->items, compare_attempts);
    FOR_EACH(each, attempts) {
        if (bytes > MAX_MESSAGE_BYTES) {
            texts_add(arena, &errors,
                      arena_format(arena, "and %zu more SCCs", attempts->count - errors.count));
            break;
        }
        texts_add(arena, &errors, each->errors);
        bytes += strlen(each->errors);
    }
    return errors;
}

bool scc_word_refusal(struct arena *arena, const struct scc_list *candidates,
                      const struct scc_pod *pod, const struct scc_users *users,
                      const char **message)
{
    struct attempts attempts = {0};
    bool is_complete = true;
    bool has_hint = false;
    FOR_EACH(scc, candidates) {
        enum scc_user user = scc_find_user(*scc, users, FACT_LIKELY);
        is_complete = is_complete && user != SCC_USER_UNKNOWN;
        has_hint = has_hint || (user == SCC_USER_NOBODY && needs_restricted(*scc, pod));
        if (user == SCC_USER_UNKNOWN || user == SCC_USER_NOBODY)
            continue;
        struct attempt made = attempt(arena, *scc, pod);
        made.place = attempts.count;
        LIST_APPEND(arena, &attempts, made);
    }
    struct texts errors = list_errors(arena, &attempts);
    if (errors.count == 0)
        texts_add(arena, &errors,
                  arena_format(arena,
                               "provider \"%s\": Forbidden: not usable by user or serviceaccount",
                               candidates->count == 1 ? candidates->items[0]->name : "*"));
    if (has_hint && candidates->count > 1)
        texts_add(arena, &errors, restricted_hint);
    *message =
        arena_format(arena, "unable to validate against any security context constraint: [%s]",
                     texts_join(arena, &errors, ", "));
    return is_complete;
}
