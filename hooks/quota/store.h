/* The cluster's quotas and the namespaces that each selects, kept current by informers. */
#pragma once

#include "admission/quota/spec.h"
#include "hooks/common/hook.h"
#include "hooks/quota/mapping.h"

#define QUOTA_COLLECTION "/apis/" QUOTA_GROUP "/v1/" QUOTA_PLURAL
#define APPLIED_KIND "AppliedClusterResourceQuota"
#define APPLIED_PLURAL "appliedclusterresourcequotas"

/* The store owns it, and others only read it. */
struct quota {
    char *name;
    char *uid;
    char *ledger_name;
    int64_t generation;
    int64_t version;
    struct quota_spec spec; /* zeroed if it is invalid */
    json_t *stored_spec;
    char *problem; /* why it is invalid, or NULL */
};

/* Each comes when the store already shows the change. */
struct store_events {
    void (*on_namespace)(void *context);
    /* The quota now selects the namespace, or no longer does, after a change to one of the two. */
    void (*on_selection)(const struct quota *quota, const char *namespace, bool is_by_namespace,
                         void *context);
    void (*on_spec)(const struct quota *quota, void *context);
    /* For every change to the object. `status` may be NULL. */
    void (*on_stored)(const struct quota *quota, const json_t *status, void *context);
    void (*on_removed)(const struct quota *quota, void *context);
    void (*on_limited)(void *context); /* `store_limited` has gained or lost a resource */
    void *context;
};

struct store;

/* The hook owns it. */
struct store *store_new(struct hook *hook, struct store_events events);

/* Once the CRD is served. */
void store_watch(struct store *store);

/* Whether it has every quota and every namespace, and follows them; and the same as a step of
 * the hook's run. */
bool store_is_current(const struct store *store);
bool store_await(struct task *run, const struct store *store);

/* Whether no quota selects the namespace, for certain; and a new set of all such namespaces. */
bool store_spares(const struct store *store, const char *namespace);
json_t *store_list_spared(const struct store *store);

/* What these return is borrowed. */
const struct map *store_quotas(const struct store *store); /* by name */
const struct quota *store_quota(const struct store *store, const char *name);
const json_t *store_namespace(const struct store *store, const char *name); /* or NULL */
const struct mapping *store_mapping(const struct store *store);
json_t *store_limited(const struct store *store); /* the resources that a quota limits, as keys */
const json_t *store_classes(const struct store *store); /* as in admission/quota/devices.h */

/* As in footprint.h, for this server. */
const char *store_second_resource_of(const struct store *store, const char *name);
