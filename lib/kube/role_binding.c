#include "lib/kube/role_binding.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

char *role_binding_role(const char *namespace, const json_t *binding)
{
    bool is_local = text_equal(json_text_at(binding, "roleRef.kind"), "Role");
    if (is_local && *namespace == '\0')
        return NULL;
    return memory_format("%s/%s", is_local ? namespace : "", json_text_at(binding, "roleRef.name"));
}

char *role_binding_subject(const char *namespace, const json_t *subject)
{
    const char *kind = json_text_at(subject, "kind");
    const char *name = json_text_at(subject, "name");
    const char *home = json_text_at(subject, "namespace");
    return text_equal(kind, "ServiceAccount")
               ? memory_format("User/" ACCOUNT_USER_PREFIX "%s:%s", *home ? home : namespace, name)
               : memory_format("%s/%s", kind, name);
}
