#include "hooks/webhook/aggregation.h"

#include "admission/plugins/local_apiservices.h"
#include "hooks/webhook/rules.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

#define WITHHELD "WITHHELD_"
#define APISERVICE_GROUP "apiregistration.k8s.io"

/* Of a resource like "deployments.apps", or of an APIService like "v1.apps". */
static const char *group_of(const char *name)
{
    const char *dot = strchr(name, '.');
    return dot ? dot + 1 : "";
}

json_t *aggregation_find_groups(json_t *apiservices)
{
    json_t *groups = json_object();
    const char *name = NULL;
    json_t *apiservice = NULL;
    json_object_foreach(apiservices, name, apiservice)
        if (*group_of(name) && !shared_group_find(group_of(name)))
            json_object_set(groups, group_of(name), json_true());
    json_object_foreach(apiservices, name, apiservice)
        if (!json_is_object(json_at(apiservice, "service")))
            json_object_del(groups, group_of(name));
    return groups;
}

static void rename_key(json_t *object, const char *from, const char *to)
{
    if (json_object_set(object, to, json_object_get(object, from)) == 0)
        json_object_del(object, from);
}

void aggregation_withhold(json_t *entry, const json_t *groups)
{
    AUTO_ARENA struct arena arena = {0};
    bool withholds = false;
    const char *resource = NULL;
    json_t *operations = NULL;
    json_object_foreach(entry, resource, operations) {
        bool is_elsewhere = json_object_get(groups, group_of(resource)) != NULL;
        withholds = withholds || is_elsewhere;
        for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1) {
            const char *name = operation_name(each);
            const char *withheld = arena_format(&arena, WITHHELD "%s", name);
            rename_key(operations, is_elsewhere ? name : withheld, is_elsewhere ? withheld : name);
        }
    }
    if (!withholds)
        return;
    operations = json_open_object(entry, "apiservices." APISERVICE_GROUP);
    json_object_set_new(operations, "UPDATE", json_integer(0));
    json_object_set_new(operations, "DELETE", json_integer(0));
}

json_t *aggregation_find_withheld(json_t *entries)
{
    json_auto_t *united = rules_unite(entries);
    json_t *groups = json_object();
    const char *resource = NULL;
    json_t *operations = NULL;
    json_object_foreach(united, resource, operations) {
        const char *operation = NULL;
        json_t *exemption = NULL;
        json_object_foreach(operations, operation, exemption) {
            const char *name = text_after(operation, WITHHELD);
            if (name && !json_object_get(operations, name))
                json_object_set(groups, group_of(resource), json_true());
        }
    }
    return groups;
}

const char *aggregation_find_returning(const json_t *request)
{
    bool is_returning = text_equal(json_text_at(request, "resource.group"), APISERVICE_GROUP) &&
                        json_is_object(json_at(request, "oldObject.spec.service")) &&
                        !json_is_object(json_at(request, "object.spec.service")) &&
                        !json_is_true(json_at(request, "dryRun"));
    const char *group = group_of(json_text_at(request, "oldObject.metadata.name"));
    return is_returning && !shared_group_find(group) ? group : NULL;
}
