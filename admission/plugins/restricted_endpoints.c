/* RestrictedEndpointsAdmission: only those who are trusted to may point a Service into the
 * cluster's own networks, at link-local addresses, or at the machine config server. */
#include "admission/plugins/endpoint_roles.yaml.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

enum {
    MACHINE_CONFIG_PORT = 22623,
    INSECURE_MACHINE_CONFIG_PORT = 22624,
};

static void add_networks(struct guard_setup *setup, struct setting setting,
                         struct networks *networks)
{
    FOR_EACH(value, &setting.values) {
        struct texts texts = texts_split(setup->arena, value->text, ",");
        FOR_EACH(text, &texts)
            guard_setup_add_network(setup, value, *text, networks);
    }
}

static void add_cluster_networks(struct guard_setup *setup, struct networks *networks)
{
    static const char *const paths[] = {"networkConfig.clusterNetworkCIDR",
                                        "networkConfig.serviceNetworkCIDR", "servicesSubnet"};
    static const struct record_field layout[] = {{"cidr", TYPE_TEXT},
                                                 {"hostSubnetLength", TYPE_ANY}};
    struct setting list = guard_setup_field(setup, "networkConfig.clusterNetworks", TYPE_LIST);
    struct setting parts[COUNT_OF(layout)];
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        add_networks(setup, guard_setup_field(setup, paths[i], TYPE_TEXT), networks);
    for (size_t i = 0; list.node && i < list.node->count; i++) {
        struct setting item = setting_member(setup->arena, &list, &list.node->items[i]);
        setting_read_record(setup->findings, &item, layout, COUNT_OF(layout), parts);
        add_networks(setup, parts[0], networks);
    }
}

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"restrictedCIDRs", TYPE_TEXTS}};
    static const struct value link_local = {.text = "169.254.0.0/16"};
    struct networks *networks = arena_alloc(setup->arena, sizeof *networks);
    struct setting listed;
    if (setup->config->kind == KIND_KUBE && guard_setup_lacks_config(setup))
        return;
    guard_setup_read(setup, "RestrictedEndpointsAdmissionConfig", layout, 1, &listed);
    add_networks(setup, listed, networks);
    if (!setup->configuration.node)
        add_cluster_networks(setup, networks);
    guard_setup_add_network(setup, &link_local, link_local.text, networks);
    setup->settings = networks;
}

/* Each of these returns what is wrong with the first that is restricted, or NULL. */
static const char *check_addresses(struct guard_call *call, const json_t *owners, const char *list,
                                   const char *key)
{
    const json_t *items = json_at(owners, key);
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach(items, index, item) {
        const char *text =
            json_is_string(item) ? json_string_value(item) : json_text_at(item, "ip");
        struct in6_addr address;
        if (network_parse_address(text, &address) && networks_contain(call->settings, address)) {
            call->field = arena_format(call->arena, "%s.%s[%zu]", list, key, index);
            return arena_format(call->arena, "endpoint address %s is not allowed", text);
        }
    }
    return NULL;
}

static const char *check_ports(struct guard_call *call, const json_t *owner, const char *prefix)
{
    size_t index = 0;
    const json_t *port = NULL;
    json_array_foreach(json_at(owner, "ports"), index, port) {
        const char *protocol = json_text_at(port, "protocol");
        json_int_t number = json_integer_value(json_at(port, "port"));
        if ((*protocol == '\0' || text_equal(protocol, "TCP")) &&
            (number == MACHINE_CONFIG_PORT || number == INSECURE_MACHINE_CONFIG_PORT)) {
            call->field = arena_format(call->arena, "%sports[%zu]", prefix, index);
            return arena_format(call->arena, "endpoint port TCP:%d is not allowed", (int)number);
        }
    }
    return NULL;
}

/* `key` is "subsets" in Endpoints, and "endpoints" in an EndpointSlice. */
static const char *check_object(struct guard_call *call, const char *key)
{
    const json_t *groups = json_at(call->object, key);
    const char *problem = NULL;
    for (size_t i = 0; i < json_array_size(groups) && !problem; i++) {
        const char *path = arena_format(call->arena, "%s[%zu]", key, i);
        problem = check_addresses(call, json_array_get(groups, i), path, "addresses");
        if (!problem)
            problem = check_addresses(call, json_array_get(groups, i), path, "notReadyAddresses");
    }
    for (size_t i = 0; i < json_array_size(groups) && !problem; i++)
        problem = check_ports(call, json_array_get(groups, i),
                              arena_format(call->arena, "%s[%zu].", key, i));
    return problem ? problem : check_ports(call, call->object, "");
}

static bool is_unchanged(const struct guard_call *call, const char *key)
{
    const json_t *new = json_at(call->object, key);
    const json_t *old = json_at(call->request->old_object, key);
    return new == old || json_equal(new, old);
}

static enum verdict validate(struct guard_call *call)
{
    const struct guard_request *request = call->request;
    bool is_slice = *request->group != '\0';
    const char *key = is_slice ? "endpoints" : "subsets";
    if (request->operation == OPERATION_UPDATE && is_unchanged(call, key) &&
        is_unchanged(call, "ports"))
        return VERDICT_ALLOW;
    const char *problem = check_object(call, key);
    struct access access = {request->user, "create", is_slice ? "discovery.k8s.io" : "",
                            is_slice ? "endpointslices/restricted" : "endpoints/restricted",
                            .name = request->name};
    return problem ? guard_forbid_unless(call, &access, problem) : VERDICT_ALLOW;
}

const struct guard restricted_endpoints_guard = {
    .name = "RestrictedEndpointsAdmission",
    .rules = (const struct guard_rule[]){{"", "endpoints", OPERATION_CREATE | OPERATION_UPDATE},
                                         {"discovery.k8s.io", "endpointslices",
                                          OPERATION_CREATE | OPERATION_UPDATE},
                                         {0}},
    .roles = endpoint_roles_yaml,
    .configure = configure,
    .validate = validate,
};
