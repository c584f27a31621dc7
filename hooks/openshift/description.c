#include "hooks/openshift/description.h"

#include "admission/plugins/route/route.h"
#include "hooks/openshift/description.yaml.h"
#include "lib/base/embedded.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#include <string.h>

static struct texts read_flag(struct arena *arena, const struct plan *plan, const char *flag,
                              const char *usual)
{
    struct values items = plan_items(arena, plan, flag);
    struct texts texts = {0};
    FOR_EACH(item, &items)
        texts_add(arena, &texts, item->text);
    return texts.count == 0 && usual ? texts_of(arena, usual) : texts;
}

static struct texts read_pod_networks(struct arena *arena, const struct config *config)
{
    const struct node *list = config_field(config, "networkConfig.clusterNetworks")->node;
    const char *single = node_text(config_field(config, "networkConfig.clusterNetworkCIDR")->node);
    struct texts networks = {0};
    for (size_t i = 0; node_is(list, NODE_LIST) && i < list->count; i++)
        if (text_is_set(node_text(node_get(list->items[i].value, "cidr"))))
            texts_add(arena, &networks, node_text(node_get(list->items[i].value, "cidr")));
    return networks.count > 0 ? networks
                              : texts_of(arena, text_is_set(single) ? single : DEFAULT_POD_NETWORK);
}

struct description description_read(struct arena *arena, const struct plan *plan)
{
    return (struct description){
        .release = plan->guards->release,
        .server_url = plan_local_url(arena, plan),
        .route_domain = route_domain(plan->guards),
        .pod_networks = read_pod_networks(arena, plan->config),
        .service_networks = read_flag(arena, plan, "service-cluster-ip-range", "10.0.0.0/24"),
        .cors_origins = read_flag(arena, plan, "cors-allowed-origins", NULL),
        .tls = plan->tls,
        .lists_ciphers = plan_flag(plan, "tls-cipher-suites") != NULL};
}

static void set_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_printable(text));
}

static void fill_version(json_t *object, int release)
{
    json_auto_t *version = json_sprintf("4.%d.0", release);
    json_auto_t *now = object_time_now(false);
    json_t *installed = json_array_get(json_at(object, "status.history"), 0);
    json_object_set_new(json_at(object, "spec"), "clusterID", object_new_uid());
    json_object_set_new(json_at(object, "spec"), "channel", json_sprintf("stable-4.%d", release));
    json_object_set(json_at(object, "status.desired"), "version", version);
    json_object_set(installed, "version", version);
    json_object_set(installed, "startedTime", now);
    json_object_set(installed, "completionTime", now);
    size_t index = 0;
    json_t *condition = NULL;
    json_array_foreach(json_at(object, "status.conditions"), index, condition)
        json_object_set(condition, "lastTransitionTime", now);
}

static void fill_network(json_t *object, const struct description *description)
{
    json_t *spec = json_at(object, "spec");
    json_t *pods = json_array();
    FOR_EACH(network, &description->pod_networks)
        json_array_append_new(pods, json_pack("{s:o}", "cidr", json_printable(*network)));
    json_object_set_new(spec, "clusterNetwork", pods);
    json_object_set_new(spec, "serviceNetwork", json_from_texts(&description->service_networks));
    json_object_set(object, "status", spec);
}

/* With no profile, OpenShift takes Intermediate, which is TLS 1.2 with the usual ciphers. */
static void fill_server(json_t *spec, const struct description *description)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts ciphers = texts_split(&arena, description->tls.ciphers, ":");
    json_t *profile = NULL;
    if (description->tls.needs_tls13)
        profile = json_pack("{s:s, s:{}}", "type", "Modern", "modern");
    else if (description->lists_ciphers)
        profile = json_pack("{s:s, s:{s:s, s:o}}", "type", "Custom", "custom", "minTLSVersion",
                            "VersionTLS12", "ciphers", json_from_texts(&ciphers));
    json_object_set_new(spec, "tlsSecurityProfile", profile);
    if (description->cors_origins.count > 0)
        json_object_set_new(spec, "additionalCORSAllowedOrigins",
                            json_from_texts(&description->cors_origins));
}

json_t *description_to_objects(const struct description *description)
{
    json_auto_t *list = embedded_parse(description_yaml);
    json_t *all = json_object();
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(list, index, object)
        json_object_set(all, json_text_at(object, "kind"), object);

    const char *domain = description->route_domain;
    const char *base = text_after(domain, "apps.");
    fill_version(json_at(all, "ClusterVersion"), description->release);
    set_text(json_at(all, "Infrastructure.status"), "apiServerURL", description->server_url);
    set_text(json_at(all, "Infrastructure.status"), "apiServerInternalURI",
             description->server_url);
    set_text(json_at(all, "Ingress.spec"), "domain", domain);
    set_text(json_at(all, "DNS.spec"), "baseDomain", base ? base : domain);
    fill_network(json_at(all, "Network"), description);
    fill_server(json_at(all, "APIServer.spec"), description);
    return all;
}
