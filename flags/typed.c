#include "flags/translate.h"

#include "lib/base/csv.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <string.h>

static void set_from(struct plan *plan, const char *flag, const struct setting *setting,
                     const char *text)
{
    plan_set_text(plan, flag, LEVEL_FIELD, setting->origin, text);
}

static void set_as_given(struct plan *plan, const char *name, const struct setting *setting)
{
    bool is_csv = text_equal(capabilities_flag_type(plan->binary, name), "strings");
    struct values values = {0};
    FOR_EACH(value, &setting->values)
        LIST_APPEND(plan->arena, &values,
                    {.text = is_csv ? csv_quote(plan->arena, value->text) : value->text,
                     .origin = value->origin});
    plan_set(plan, name, LEVEL_FIELD, setting->origin, values);
}

static void translate_row(struct plan *plan, const struct field *field,
                          const struct setting *setting)
{
    struct findings *findings = &plan->findings;
    bool audits = config_field(plan->config, "auditConfig.enabled")->node != NULL;
    const char *last_dot = strrchr(setting->origin.path, '.');
    if (field->use == AS_FLAG || (field->use == AS_AUDIT_FLAG && audits))
        set_as_given(plan, field->detail, setting);
    else if (field->use == AS_AUDIT_FLAG)
        findings_add(findings, FATE_IGNORED, setting->origin, "auditConfig.enabled is not true");
    else if (field->use == AS_CONTROLLERS && !plan->wants_companion[COMPANION_CONTROLLERS])
        findings_add(findings, FATE_IGNORED, setting->origin,
                     "a setting of the controller manager, which runs only with --controllers");
    else if (field->use == AS_SCHEDULER && !plan->wants_companion[COMPANION_SCHEDULER])
        findings_add(findings, FATE_IGNORED, setting->origin,
                     "a setting of the scheduler, which runs only with --scheduler");
    else if (field->use == AS_IGNORED)
        findings_add(findings, FATE_IGNORED, setting->origin, "%s", field->detail);
    else if (field->use == AS_DROPPED)
        findings_add(findings, FATE_DROPPED, setting->origin, "%s", field->detail);
    else if (field->use == AS_UNENFORCED)
        findings_add(findings, FATE_UNENFORCED, setting->origin, "%s", field->detail)->name =
            last_dot ? last_dot + 1 : setting->origin.path;
}

static void translate_bind_address(struct plan *plan, const struct setting *setting)
{
    struct address address = {"", 0};
    bool parsed = address_parse(plan->arena, setting_text(setting), &address);
    if (text_equal_any_case(address.host, "localhost"))
        address.host = "127.0.0.1";
    if (!parsed || !address.port || (*address.host && !address_is_ip(address.host))) {
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "\"%.80s\" is not an IP address and a port from 1 to 65535; write it like "
                     "0.0.0.0:8443 or [::]:8443",
                     setting_text(setting));
        return;
    }
    set_from(plan, "bind-address", setting, *address.host ? address.host : NULL);
    set_from(plan, "secure-port", setting, arena_format(plan->arena, "%d", address.port));
}

/* The flag's syntax is cert,key:name,name and it has no way to escape either separator. */
static bool fits_sni_flag(struct plan *plan, const struct setting *part, const char *separators)
{
    FOR_EACH(value, &part->values) {
        if (strpbrk(value->text, separators)) {
            findings_add(&plan->findings, FATE_INVALID, value->origin,
                         "kube-apiserver would split \"%.200s\" at its comma or colon; rename it",
                         value->text);
            return false;
        }
    }
    return true;
}

static const char *format_named_certificate(struct plan *plan, const struct setting *entry)
{
    static const struct record_field layout[] = {
        {"certFile", TYPE_PATH}, {"keyFile", TYPE_PATH}, {"names", TYPE_TEXTS}};
    struct setting parts[COUNT_OF(layout)];
    if (!setting_read_record(&plan->findings, entry, layout, COUNT_OF(layout), parts))
        return NULL;
    if (!parts[0].node || !parts[1].node) {
        findings_add(&plan->findings, FATE_INVALID, entry->origin,
                     "%s is empty; set both certFile and keyFile, or remove the entry",
                     parts[0].node ? "keyFile" : "certFile");
        return NULL;
    }
    if (!fits_sni_flag(plan, &parts[0], ",:") || !fits_sni_flag(plan, &parts[1], ",:") ||
        !fits_sni_flag(plan, &parts[2], ","))
        return NULL;
    struct texts names = values_to_texts(plan->arena, &parts[2].values);
    return arena_format(plan->arena, "%s,%s%s%s", setting_text(&parts[0]), setting_text(&parts[1]),
                        names.count > 0 ? ":" : "", texts_join(plan->arena, &names, ","));
}

static void translate_named_certificates(struct plan *plan, const struct setting *setting)
{
    struct values values = {0};
    FOR_EACH(member, setting->node) {
        struct setting entry = setting_member(plan->arena, setting, member);
        const char *text = format_named_certificate(plan, &entry);
        if (text)
            LIST_APPEND(plan->arena, &values, {.text = text, .origin = entry.origin});
    }
    plan_set(plan, "tls-sni-cert-key", LEVEL_FIELD, setting->origin, values);
}

/* A count in which -1 stands for no limit. Returns 0 if it is invalid. */
static int64_t read_limit(struct plan *plan, const struct setting *setting)
{
    int64_t limit = 0;
    if (text_parse_integer(setting_text(setting), &limit) && limit >= -1 && limit <= INT32_MAX)
        return limit;
    findings_add(&plan->findings, FATE_INVALID, setting->origin,
                 "%s is out of range; use a positive number, or -1 for no limit",
                 setting_text(setting));
    return 0;
}

static void translate_requests_in_flight(struct plan *plan, const struct setting *setting)
{
    int64_t limit = read_limit(plan, setting);
    if (limit > 0) {
        set_from(plan, "max-requests-inflight", setting, setting_text(setting));
        /* Never rounded down to 0, which would lift the limit. */
        set_from(plan, "max-mutating-requests-inflight", setting,
                 arena_format(plan->arena, "%" PRId64, limit > 1 ? limit / 2 : 1));
    } else if (limit < 0) {
        set_from(plan, "max-requests-inflight", setting, "0");
        set_from(plan, "max-mutating-requests-inflight", setting, "0");
        set_from(plan, "enable-priority-and-fairness", setting, "false");
    }
}

static void translate_request_timeout(struct plan *plan, const struct setting *setting)
{
    int64_t limit = read_limit(plan, setting);
    if (limit > 0)
        set_from(plan, "min-request-timeout", setting, setting_text(setting));
    else if (limit < 0)
        findings_add(&plan->findings, FATE_DROPPED, setting->origin,
                     "kube-apiserver always ends a watch some time; its default applies");
}

static void translate_public_url(struct plan *plan, const struct setting *setting)
{
    struct url url;
    if (address_parse_url(plan->arena, setting_text(setting), &url))
        set_from(plan, "external-hostname", setting, url.address.host);
    else
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "not a URL with a host and no user; write it like "
                     "https://master.example.com:8443");
}

static void translate_token_webhooks(struct plan *plan, const struct setting *setting)
{
    static const struct record_field layout[] = {{"configFile", TYPE_PATH},
                                                 {"cacheTTL", TYPE_TEXT}};
    FOR_EACH(member, setting->node) {
        struct setting entry = setting_member(plan->arena, setting, member);
        struct setting parts[COUNT_OF(layout)];
        if (!setting_read_record(&plan->findings, &entry, layout, COUNT_OF(layout), parts))
            continue;
        if (!parts[0].node) {
            findings_add(&plan->findings, FATE_INVALID, entry.origin,
                         "configFile is empty; name the webhook's kubeconfig, or remove the entry");
        } else if (member != setting->node->items) {
            findings_add(&plan->findings, FATE_DROPPED, entry.origin,
                         "kube-apiserver takes one token webhook; only the first is used");
        } else {
            set_as_given(plan, "authentication-token-webhook-config-file", &parts[0]);
            set_as_given(plan, "authentication-token-webhook-cache-ttl", &parts[1]);
        }
    }
}

static void disable_version(struct plan *plan, const char *group, struct value version,
                            struct values *disabled)
{
    /* No flag turns off a whole group, so "*" means each of these that the binary has. */
    bool is_all = text_equal(version.text, "*");
    struct texts names = texts_split(
        plan->arena,
        is_all ? "v1 v2 v1beta1 v1beta2 v1beta3 v2beta1 v2beta2 v1alpha1 v1alpha2 v1alpha3"
               : version.text,
        " ");
    FOR_EACH(name, &names) {
        version.text = arena_format(plan->arena, "%s%s%s=false", group, *group ? "/" : "", *name);
        if (!is_all ||
            (*group ? !plan_ask(plan, "runtime-config", version.text) : text_equal(*name, "v1")))
            LIST_APPEND(plan->arena, disabled, version);
    }
}

static void translate_disabled_versions(struct plan *plan, const struct setting *setting)
{
    struct values disabled = {0};
    FOR_EACH(member, setting->node) {
        struct setting versions = setting_member(plan->arena, setting, member);
        setting_read(&plan->findings, TYPE_TEXTS, &versions);
        FOR_EACH(version, &versions.values)
            disable_version(plan, member->key, *version, &disabled);
        if (!setting_check_count(&plan->findings, setting->origin, disabled.count))
            return;
    }
    const struct flag *argument = plan_flag(plan, "runtime-config");
    if (!argument) {
        plan_set(plan, "runtime-config", LEVEL_FIELD, setting->origin, disabled);
        return;
    }
    struct values items = plan_items(plan->arena, plan, "runtime-config");
    FOR_EACH(version, &disabled) {
        bool is_off = values_find(&items, version->text);
        struct finding *finding =
            findings_add(&plan->findings, is_off ? FATE_IGNORED : FATE_UNENFORCED, version->origin,
                         "replaced by %s%s", origin_format(plan->arena, argument->origin),
                         is_off ? "" : ", so this version may be served; turn it off there");
        finding->subject = version->text;
        finding->name = is_off ? NULL : "disabledAPIGroupVersions";
    }
}

void typed_translate(struct plan *plan)
{
    static const struct {
        const char *path;
        void (*translate)(struct plan *plan, const struct setting *setting);
    } coded[] = {
        {"servingInfo.bindAddress", translate_bind_address},
        {"servingInfo.namedCertificates", translate_named_certificates},
        {"servingInfo.maxRequestsInFlight", translate_requests_in_flight},
        {"servingInfo.requestTimeoutSeconds", translate_request_timeout},
        {"masterPublicURL", translate_public_url},
        {"authConfig.webhookTokenAuthenticators", translate_token_webhooks},
        {"kubernetesMasterConfig.disabledAPIGroupVersions", translate_disabled_versions},
    };
    for (size_t row = 0; row < field_count; row++)
        if (plan->config->fields[row].node)
            translate_row(plan, &fields[row], &plan->config->fields[row]);
    for (size_t i = 0; i < COUNT_OF(coded); i++) {
        const struct setting *setting = config_field(plan->config, coded[i].path);
        if (setting->node)
            coded[i].translate(plan, setting);
    }
}
