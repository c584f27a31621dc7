#include "hooks/common/context.h"

#include "admission/plugins/scc/settings.h"
#include "admission/plugins/table.h"

static void add_manifests(struct digest *digest, const char *name,
                          const struct manifests *manifests)
{
    FOR_EACH(manifest, manifests) {
        json_auto_t *object = manifest_to_json(manifest);
        digest_add_json(digest, name, object);
    }
}

static void add_guards(struct digest *digest, const struct guard_set *guards)
{
    AUTO_ARENA struct arena arena = {0};
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        digest_add(digest, guard_of(id)->name, guards->entries[id].fingerprint);
    if (guards->sccs)
        digest_add(digest, "the allocation of ranges", scc_settings_format(&arena, guards->sccs));
}

/* The rest of what hooks read from the plan is kube-apiserver's flags. They start again with it. */
void hook_inputs_digest(const struct hook_inputs *inputs, struct digest *digest)
{
    const struct tls_policy *tls = &inputs->plan->tls;
    AUTO_FREE char *port = memory_format("%d %d %s %s", inputs->webhook_port, tls->needs_tls13,
                                         tls->ciphers, tls->groups ? tls->groups : "");
    digest_add(digest, "the console's URL", inputs->plan->console_url);
    digest_add(digest, "cluster quota", inputs->plan->enforces_quota ? "on" : NULL);
    digest_add(digest, "the validation of quotas", inputs->plan->validates_quotas ? "on" : NULL);
    digest_add(digest, "the webhook's listener", port);
    add_guards(digest, inputs->plan->guards);
    add_manifests(digest, "the manifests", &inputs->manifests);
    add_manifests(digest, "the APIServices", &inputs->apiservices);
}
