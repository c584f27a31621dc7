#include "patches/stored_registration.h"

#include "admission/plugins/table.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/grpc.h"
#include "patches/storage.h"

#include <stored.pb-c.h>
#include <string.h>

#define GROUP "admissionregistration.k8s.io"

static const char *const resources[] = {"validatingwebhookconfigurations",
                                        "mutatingwebhookconfigurations"};

/* The first entry that names a resource decides, and the first of its providers writes. */
static bool is_encrypted(struct arena *arena, const struct node *encryption, const char *resource)
{
    json_auto_t *config = node_to_json(encryption);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_at(config, "resources"), index, entry) {
        const json_t *names = json_at(entry, "resources");
        if (json_array_has_text(names, arena_format(arena, "%s." GROUP, resource)) ||
            json_array_has_text(names, "*." GROUP) || json_array_has_text(names, "*.*"))
            return !json_at(json_array_get(json_at(entry, "providers"), 0), "identity");
    }
    return false;
}

struct obstacle {
    const struct value *setting; /* NULL if there is none */
    const char *text;
};

static struct obstacle find_obstacle(struct plan *plan, const struct node *encryption)
{
    struct arena *arena = plan->arena;
    struct values overrides = plan_items(arena, plan, "etcd-servers-overrides");
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        if (is_encrypted(arena, encryption, resources[i]))
            return (struct obstacle){
                plan_value(plan, "encryption-provider-config"),
                "webhook configurations are encrypted; give them an earlier entry whose first "
                "provider is identity"};
        FOR_EACH(override, &overrides)
            if (text_after(override->text, arena_format(arena, GROUP "/%s#", resources[i])))
                return (struct obstacle){plan_value(plan, "etcd-servers-overrides"),
                                         "webhook configurations are in another etcd; leave them "
                                         "in the main one"};
    }
    if (storage_list_urls(arena, plan).count == 0)
        return (struct obstacle){plan_value(plan, "etcd-servers"),
                                 "etcd has no http(s) URL; add one"};
    return (struct obstacle){0};
}

/* Nobody has a test cluster's address before it is ready, and the front door holds requests. */
void stored_registration_plan(struct plan *plan, const struct node *encryption)
{
    if (plan->profile != PROFILE_LASTING)
        return;
    struct obstacle obstacle = find_obstacle(plan, encryption);
    plan->registers_early = !obstacle.text;
    if (obstacle.setting && !plan->door.wanted &&
        (plan->enforces_quota || !guard_set_is_empty(plan->guards)))
        findings_add(&plan->findings, FATE_UNENFORCED, obstacle.setting->origin,
                     "requests can get past a guard or quota as it first starts, since davit "
                     "cannot register "
                     "it ahead of kube-apiserver: %s, or use --front-door",
                     obstacle.text)
            ->name = EARLY_REGISTRATION_WAIVER;
}

static json_t *read_pairs(Stored__Pair *const *pairs, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, pairs[i]->key, json_string(pairs[i]->value));
    return object;
}

static json_t *read_metadata(const Stored__Metadata *metadata)
{
    time_t seconds = metadata->creationtimestamp ? metadata->creationtimestamp->seconds : 0;
    return json_pack("{s:s*, s:s, s:I, s:o, s:o}", "uid", metadata->uid, "creationTimestamp",
                     clock_date(seconds).text, "generation", (json_int_t)metadata->generation,
                     "labels", read_pairs(metadata->labels, metadata->n_labels), "annotations",
                     read_pairs(metadata->annotations, metadata->n_annotations));
}

json_t *stored_registration_read(const char *bytes, size_t length)
{
    static const char magic[4] = "k8s";
    if (length < sizeof magic || memcmp(bytes, magic, sizeof magic) != 0)
        return json_loadb(bytes, length, 0, NULL);
    AUTO_ARENA struct arena arena = {0};
    const Stored__Envelope *envelope = grpc_unpack(&arena, &stored__envelope__descriptor,
                                                   bytes + sizeof magic, length - sizeof magic);
    const Stored__WebhookConfiguration *stored =
        envelope ? grpc_unpack(&arena, &stored__webhook_configuration__descriptor,
                               envelope->object.data, envelope->object.len)
                 : NULL;
    if (!stored || !stored->metadata)
        return NULL;
    const Stored__ClientConfig *client =
        stored->n_webhooks > 0 ? stored->webhooks[0]->clientconfig : NULL;
    return json_pack("{s:o, s:[{s:{s:s*, s:s*}}]}", "metadata", read_metadata(stored->metadata),
                     "webhooks", "clientConfig", "url", client ? client->url : NULL, "caBundle",
                     client && client->has_cabundle
                         ? base64_encode(&arena, client->cabundle.data, client->cabundle.len)
                         : NULL);
}
