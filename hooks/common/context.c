#include "hooks/common/context.h"

static void add_manifests(struct digest *digest, const char *name,
                          const struct manifests *manifests)
{
    FOR_EACH(problem, &manifests->problems)
        digest_add(digest, name, *problem);
    FOR_EACH(manifest, manifests) {
        json_auto_t *object = manifest_to_json(manifest);
        digest_add_json(digest, name, object);
    }
}

/* The rest of what hooks read from the plan is kube-apiserver's flags. They start again with it. */
void hook_inputs_digest(const struct hook_inputs *inputs, struct digest *digest)
{
    AUTO_FREE char *port = memory_format("%d", inputs->webhook_port);
    digest_add(digest, "the console's URL", inputs->plan->console_url);
    digest_add(digest, "cluster quota", inputs->plan->enforces_quota ? "on" : NULL);
    digest_add(digest, "the webhook's port", port);
    add_manifests(digest, "the manifests", &inputs->manifests);
    add_manifests(digest, "the APIServices", &inputs->apiservices);
}
