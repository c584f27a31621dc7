#include "lib/kube/policy_rule.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

static bool covers(const json_t *list, const char *value)
{
    return json_array_has_text(list, value) || json_array_has_text(list, "*");
}

static bool covers_resource(const json_t *resources, const char *resource)
{
    const char *slash = strchr(resource, '/');
    AUTO_FREE char *of_any = slash ? memory_format("*%s", slash) : NULL;
    return covers(resources, resource) || (of_any && json_array_has_text(resources, of_any));
}

static bool covers_url(const json_t *patterns, const char *url)
{
    size_t index = 0;
    const json_t *each = NULL;
    json_array_foreach(patterns, index, each) {
        const char *pattern = json_is_string(each) ? json_string_value(each) : "";
        size_t length = strlen(pattern);
        while (length > 0 && pattern[length - 1] == '*')
            length--;
        if (text_equal(pattern, url) || (pattern[length] && strncmp(pattern, url, length) == 0))
            return true;
    }
    return false;
}

bool policy_rule_allows(const json_t *rule, const struct policy_request *request)
{
    const json_t *names = json_at(rule, "resourceNames");
    if (!covers(json_at(rule, "verbs"), request->verb))
        return false;
    if (request->url)
        return covers_url(json_at(rule, "nonResourceURLs"), request->url);
    return covers(json_at(rule, "apiGroups"), request->group) &&
           covers_resource(json_at(rule, "resources"), request->resource) &&
           (json_array_size(names) == 0 ||
            json_array_has_text(names, request->name ? request->name : ""));
}
