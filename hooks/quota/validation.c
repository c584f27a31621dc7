#include "hooks/quota/validation.h"

#include "admission/quota/spec.h"
#include "lib/base/json.h"

#include <sys/param.h>

enum {
    MAX_LIMITED = 500
};

/* Each costs the leader a watch, and has its name in an annotation of the registration. */
static bool check_room(json_t *limited, const struct quota_spec *spec, struct error *err)
{
    json_auto_t *together = json_copy(limited);
    FOR_EACH(limit, &spec->hard)
        if (footprint_resource_of(limit->name))
            json_object_set(together, footprint_resource_of(limit->name), json_true());
    return json_object_size(together) <= MAX((size_t)MAX_LIMITED, json_object_size(limited)) ||
           error_set(err,
                     "spec.quota.hard: all quotas together may limit %d kinds of object; remove "
                     "some count/ names",
                     MAX_LIMITED);
}

bool quota_validate(const json_t *request, json_t *limited, struct error *err)
{
    /* One that was stored invalid must still be able to lose a label or a finalizer. */
    if (json_equal(json_at(request, "object.spec"), json_at(request, "oldObject.spec")))
        return true;
    CLEANUP(quota_spec_clear) struct quota_spec spec = {0};
    return quota_spec_read(json_at(request, "object"), &spec, err) &&
           check_room(limited, &spec, err);
}
