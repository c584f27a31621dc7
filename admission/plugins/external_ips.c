/* ExternalIPRanger: a Service may claim only the external IPs that the config allows. */
#include "admission/plugins/guard.h"
#include "admission/plugins/setup.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

struct ip_policy {
    struct networks allowed;
    struct networks refused;
    bool allows_ingress_ip;
};

/* OpenShift 3 gives out ingress IPs unless the network's address is all zeros. */
static bool has_ingress_network(struct guard_setup *setup)
{
    struct setting field =
        guard_setup_field(setup, "networkConfig.ingressIPNetworkCIDR", TYPE_TEXT);
    struct networks networks = {0};
    struct in6_addr zero = {0};
    FOR_EACH(value, &field.values)
        guard_setup_add_network(setup, value, value->text, &networks);
    network_parse_address("0.0.0.0", &zero);
    return networks.count > 0 && !IN6_IS_ADDR_UNSPECIFIED(&networks.items->address) &&
           !IN6_ARE_ADDR_EQUAL(&networks.items->address, &zero);
}

static void configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"externalIPNetworkCIDRs", TYPE_TEXTS},
                                                 {"allowIngressIP", TYPE_BOOL}};
    struct ip_policy *settings = arena_alloc(setup->arena, sizeof *settings);
    struct setting parts[COUNT_OF(layout)];
    struct setting field =
        guard_setup_field(setup, "networkConfig.externalIPNetworkCIDRs", TYPE_TEXTS);
    if (setup->config->kind == KIND_KUBE && !field.node && guard_setup_lacks_config(setup))
        return;
    guard_setup_read(setup, "ExternalIPRangerAdmissionConfig", layout, COUNT_OF(layout), parts);
    bool has_own = setup->configuration.node != NULL;
    if (has_own && field.node)
        setting_report_outranked(setup->findings, &field, &parts[0]);
    FOR_EACH(value, has_own ? &parts[0].values : &field.values) {
        bool is_refused = value->text[0] == '!';
        guard_setup_add_network(setup, value, value->text + is_refused,
                                is_refused ? &settings->refused : &settings->allowed);
    }
    settings->allows_ingress_ip = has_own ? parts[1].node != NULL : has_ingress_network(setup);
    setup->settings = settings;
}

/* The address that the load balancer has given the stored Service, or "". */
static const char *ingress_ip(const struct guard_call *call)
{
    const struct ip_policy *settings = call->settings;
    const json_t *ingress = json_at(call->request->old_object, "status.loadBalancer.ingress");
    bool counts = settings->allows_ingress_ip &&
                  text_equal(json_text_at(call->object, "spec.type"), "LoadBalancer");
    return counts ? json_text_at(json_array_get(ingress, 0), "ip") : "";
}

static struct texts find_errors(struct guard_call *call, const json_t *claimed)
{
    const struct ip_policy *settings = call->settings;
    const char *ingress = ingress_ip(call);
    struct texts errors = {0};
    if (settings->allowed.count == 0)
        return json_array_size(claimed) == 1 && json_array_has_text(claimed, ingress)
                   ? errors
                   : texts_of(call->arena,
                              "spec.externalIPs: Forbidden: externalIPs have been disabled");
    for (size_t i = 0; i < json_array_size(claimed); i++) {
        const char *text = json_string_value(json_array_get(claimed, i));
        struct in6_addr address;
        bool is_address = text && network_parse_address(text, &address);
        if (is_address &&
            (text_equal(text, ingress) || (networks_contain(&settings->allowed, address) &&
                                           !networks_contain(&settings->refused, address))))
            continue;
        const char *field = arena_format(call->arena, "spec.externalIPs[%zu]", i);
        call->field = errors.count == 0 ? field : call->field;
        texts_add(call->arena, &errors,
                  arena_format(call->arena, "%s: Forbidden: %s", field,
                               is_address ? "externalIP is not allowed"
                                          : "externalIPs must be a valid address"));
    }
    return errors;
}

static enum verdict validate(struct guard_call *call)
{
    const json_t *claimed = json_at(call->object, "spec.externalIPs");
    if (json_array_size(claimed) == 0)
        return VERDICT_ALLOW;
    call->field = "spec.externalIPs";
    struct texts errors = find_errors(call, claimed);
    struct access access = {call->request->user, "create", "network.openshift.io",
                            "service/externalips", .is_cluster_wide = true};
    return errors.count == 0
               ? VERDICT_ALLOW
               : guard_forbid_unless(call, &access, field_errors_join(call->arena, &errors));
}

const struct guard external_ips_guard = {
    .name = "ExternalIPRanger",
    .rules =
        (const struct guard_rule[]){{"", "services", OPERATION_CREATE | OPERATION_UPDATE}, {0}},
    .configure = configure,
    .validate = validate,
};
