#include "flags/translate.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

static const char policy_flag[] = "audit-policy-file";
static const char current_version[] = "audit.k8s.io/v1";

static bool is_old_version(const char *version)
{
    return text_equal(version, "audit.k8s.io/v1beta1") ||
           text_equal(version, "audit.k8s.io/v1alpha1");
}

/* The three versions of a policy have the same fields. */
static void generate_policy(struct plan *plan, struct origin origin, json_t *policy)
{
    json_object_set_new(policy, "apiVersion", json_string(current_version));
    json_object_set_new(policy, "kind", json_string("Policy"));
    plan_generate_file(
        plan, policy_flag, origin,
        (struct plan_file){"audit-policy.json", json_to_pretty(plan->arena, policy)});
}

static void translate_inline_policy(struct plan *plan, const struct setting *setting)
{
    const char *version = node_text(node_get(setting->node, "apiVersion"));
    const char *kind = node_text(node_get(setting->node, "kind"));
    const struct node *rules = node_get(setting->node, "rules");
    if ((text_is_set(version) && !is_old_version(version) &&
         !text_equal(version, current_version)) ||
        (text_is_set(kind) && !text_equal(kind, "Policy"))) {
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "not an audit policy; it must have kind Policy and apiVersion %s",
                     current_version);
        return;
    }
    if (!node_is(rules, NODE_LIST) || node_is_empty(rules)) {
        findings_add(&plan->findings, FATE_INVALID, setting->origin,
                     "has no list of rules; add one, such as `rules: [{level: Metadata}]`");
        return;
    }
    if (!text_equal(version, current_version) || !text_is_set(kind))
        findings_add(&plan->findings, FATE_TRANSLATED, setting->origin, "written as a Policy of %s",
                     current_version);
    json_auto_t *policy = node_to_json(setting->node);
    generate_policy(plan, setting->origin, policy);
}

void audit_add_default_policy(struct plan *plan, struct origin origin)
{
    json_auto_t *policy = json_pack("{s:[{s:s}]}", "rules", "level", "Metadata");
    if (!plan_flag(plan, policy_flag))
        generate_policy(plan, origin, policy);
}

static void choose_policy(struct plan *plan, const struct setting *enabled,
                          const struct setting *inline_policy)
{
    struct flag *flag = plan_flag(plan, policy_flag);
    if (inline_policy->node && flag && flag->level > LEVEL_FIELD) {
        findings_add(&plan->findings, FATE_IGNORED, inline_policy->origin,
                     "--%s is set instead by %s", policy_flag,
                     origin_format(plan->arena, flag->origin));
    } else if (inline_policy->node) {
        if (flag)
            findings_add(&plan->findings, FATE_IGNORED, flag->origin,
                         "auditConfig.policyConfiguration is used instead");
        translate_inline_policy(plan, inline_policy);
    } else {
        audit_add_default_policy(plan, enabled->origin);
    }
}

static void upgrade_policy_file(struct plan *plan)
{
    const struct value *path = plan_value(plan, policy_flag);
    const struct inlined_file *file = path ? config_inlined(plan->config, path->text) : NULL;
    if (!file || !is_old_version(node_text(node_get(file->root, "apiVersion"))))
        return;
    findings_add(&plan->findings, FATE_TRANSLATED, path->origin, "copied as a Policy of %s",
                 current_version);
    json_auto_t *policy = node_to_json(file->root);
    generate_policy(plan, path->origin, policy);
}

void audit_translate(struct plan *plan)
{
    const struct setting *enabled = config_field(plan->config, "auditConfig.enabled");
    const struct setting *policy = config_field(plan->config, "auditConfig.policyConfiguration");
    if (enabled->node) {
        if (!plan_flag(plan, "audit-log-path"))
            plan_set_text(plan, "audit-log-path", LEVEL_FIELD, enabled->origin, "-");
        choose_policy(plan, enabled, policy);
    } else if (policy->node) {
        findings_add(&plan->findings, FATE_IGNORED, policy->origin,
                     "auditConfig.enabled is not true");
    }
    /* Without a policy, kube-apiserver would open the log and write nothing to it. */
    const struct flag *log = plan_flag(plan, "audit-log-path");
    if (log)
        audit_add_default_policy(plan, log->origin);
    upgrade_policy_file(plan);
}
