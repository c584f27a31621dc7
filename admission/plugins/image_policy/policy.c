#include "admission/plugins/image_policy/policy.h"

#include "admission/plugins/pod.h"
#include "lib/base/spelling.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/kube/selector.h"

#include <ctype.h>
#include <string.h>

static const char no_streams[] =
    "image streams are not resolved here, and no image is rewritten; name images by digest";

static struct settings list_items(struct guard_setup *setup, const struct setting *list)
{
    struct settings items = {0};
    for (size_t i = 0; list->node && i < list->node->count; i++)
        LIST_APPEND(setup->arena, &items,
                    setting_member(setup->arena, list, &list->node->items[i]));
    return items;
}

static const char *text_or_empty(const struct setting *setting)
{
    return setting->node ? setting_text(setting) : "";
}

/* For what is nearly one of this server's resources, and so would match nothing. `extensions` and
 * the groups with a domain may have a resource of the same name. */
static void check_near_miss(struct guard_setup *setup, struct origin origin, const char *group,
                            const char *resource)
{
#define PAIR(group, resource, path) {group, resource},
    static const char *const served[][2] = {POD_SPEC_RESOURCES(PAIR)};
    if (strchr(group, '.') || text_equal(group, "extensions"))
        return;
    for (size_t i = 0; i < COUNT_OF(served); i++) {
        struct texts name = texts_of(setup->arena, served[i][1]);
        if (spelling_nearest(&name, resource) &&
            tolower((unsigned char)*resource) == *served[i][1] &&
            !(text_equal(group, served[i][0]) && text_equal(resource, served[i][1])))
            findings_add(setup->findings, FATE_INVALID, origin,
                         "matches nothing; did you mean {group: \"%s\", resource: %s}?",
                         served[i][0], served[i][1]);
    }
}

static const char *read_resource(struct guard_setup *setup, const struct setting *record)
{
    static const struct record_field layout[] = {{"group", TYPE_TEXT}, {"resource", TYPE_TEXT}};
    struct setting parts[COUNT_OF(layout)];
    if (setting_read_record(setup->findings, record, layout, COUNT_OF(layout), parts) &&
        !parts[1].node)
        findings_add(setup->findings, FATE_INVALID, record->origin,
                     "names no resource; add one, as in `resource: pods`");
    check_near_miss(setup, record->origin, text_or_empty(&parts[0]), text_or_empty(&parts[1]));
    return arena_format(setup->arena, "%s/%s", text_or_empty(&parts[0]), text_or_empty(&parts[1]));
}

static struct value_conditions read_conditions(struct guard_setup *setup,
                                               const struct setting *list)
{
    static const struct record_field layout[] = {
        {"key", TYPE_TEXT}, {"set", TYPE_BOOL}, {"value", TYPE_TEXT}};
    struct settings items = list_items(setup, list);
    struct value_conditions conditions = {0};
    struct setting parts[COUNT_OF(layout)];
    FOR_EACH(item, &items) {
        setting_read_record(setup->findings, item, layout, COUNT_OF(layout), parts);
        LIST_APPEND(setup->arena, &conditions,
                    {text_or_empty(&parts[0]), parts[1].node != NULL, text_or_empty(&parts[2])});
    }
    return conditions;
}

static void read_selectors(struct guard_setup *setup, const struct setting *list,
                           struct execution_rule *rule)
{
    struct settings items = list_items(setup, list);
    FOR_EACH(item, &items) {
        json_auto_t *selector = node_to_json(item->node);
        struct error err;
        if (setting_expect(setup->findings, item, NODE_MAPPING) && !selector_check(selector, &err))
            findings_add(setup->findings, FATE_INVALID, item->origin, "%s", err.text);
        LIST_APPEND(setup->arena, &rule->label_selectors, item->node);
    }
}

static struct execution_rule read_rule(struct guard_setup *setup, const struct setting *record)
{
    enum {
        NAME,
        RESOURCES,
        REJECT,
        INVERT,
        IGNORE_NAMESPACE,
        SKIP,
        INTEGRATED,
        REGISTRIES,
        ANNOTATIONS,
        DOCKER_LABELS,
        LABELS
    };
    static const struct record_field layout[] = {
        [NAME] = {"name", TYPE_TEXT},
        [RESOURCES] = {"onResources", TYPE_LIST},
        [REJECT] = {"reject", TYPE_BOOL},
        [INVERT] = {"invertMatch", TYPE_BOOL},
        [IGNORE_NAMESPACE] = {"ignoreNamespaceOverride", TYPE_BOOL},
        [SKIP] = {"skipOnResolutionFailure", TYPE_BOOL},
        [INTEGRATED] = {"matchIntegratedRegistry", TYPE_BOOL},
        [REGISTRIES] = {"matchRegistries", TYPE_TEXTS},
        [ANNOTATIONS] = {"matchImageAnnotations", TYPE_LIST},
        [DOCKER_LABELS] = {"matchDockerImageLabels", TYPE_LIST},
        [LABELS] = {"matchImageLabels", TYPE_LIST},
    };
    struct setting parts[COUNT_OF(layout)];
    setting_read_record(setup->findings, record, layout, COUNT_OF(layout), parts);
    struct execution_rule rule = {
        .name = text_or_empty(&parts[NAME]),
        .rejects = parts[REJECT].node,
        .is_inverted = parts[INVERT].node,
        .ignores_namespace = parts[IGNORE_NAMESPACE].node,
        .skips_unresolved = parts[SKIP].node,
        .needs_integrated_registry = parts[INTEGRATED].node,
        .registries = values_to_texts(setup->arena, &parts[REGISTRIES].values),
        .annotations = read_conditions(setup, &parts[ANNOTATIONS]),
        .docker_labels = read_conditions(setup, &parts[DOCKER_LABELS]),
    };
    /* "" stands for names with no registry, and the list's reader has left it out. */
    const struct node *registries = node_get(record->node, layout[REGISTRIES].name);
    if (node_is(registries, NODE_LIST) && registries->count > rule.registries.count)
        texts_add(setup->arena, &rule.registries, "");
    read_selectors(setup, &parts[LABELS], &rule);
    struct settings resources = list_items(setup, &parts[RESOURCES]);
    FOR_EACH(resource, &resources)
        texts_add(setup->arena, &rule.resources, read_resource(setup, resource));
    if (resources.count == 0)
        texts_add(setup->arena, &rule.resources, "/pods");
    return rule;
}

bool execution_rule_needs_image(const struct execution_rule *rule)
{
    return rule->annotations.count + rule->docker_labels.count + rule->label_selectors.count > 0;
}

static void read_rules(struct guard_setup *setup, const struct setting *list,
                       struct image_policy *policy)
{
    struct settings items = list_items(setup, list);
    struct table names = {0};
    FOR_EACH(item, &items) {
        struct execution_rule rule = read_rule(setup, item);
        if (table_get(&names, rule.name))
            findings_add(setup->findings, FATE_INVALID, item->origin,
                         "has the name of an earlier rule; give each its own");
        if (!policy->resolves_all && execution_rule_needs_image(&rule))
            findings_add(setup->findings, FATE_INVALID, item->origin,
                         "looks at an image's metadata, which `resolveImages: DoNotAttempt` does "
                         "not read; make that Attempt");
        table_put(setup->arena, &names, rule.name, item);
        LIST_APPEND(setup->arena, &policy->rules, rule);
    }
}

/* One of the five ways to resolve images; Attempt if it is unset. */
static const char *read_resolution(struct guard_setup *setup, const struct setting *setting)
{
    struct texts known = texts_split(
        setup->arena, "Attempt AttemptRewrite DoNotAttempt Required RequiredRewrite", " ");
    const char *text = setting->node ? setting_text(setting) : "Attempt";
    if (!texts_has(&known, text))
        findings_add(setup->findings, FATE_INVALID, setting->origin, "must be one of %s",
                     texts_join(setup->arena, &known, ", "));
    else if (strstr(text, "Rewrite") || text_after(text, "Required"))
        findings_add(setup->findings, FATE_DROPPED, setting->origin, no_streams);
    return text;
}

static void read_resolution_rules(struct guard_setup *setup, const struct setting *list,
                                  struct image_policy *policy)
{
    static const struct record_field layout[] = {
        {"targetResource", TYPE_MAPPING}, {"policy", TYPE_TEXT}, {"localNames", TYPE_BOOL}};
    struct settings items = list_items(setup, list);
    struct setting parts[COUNT_OF(layout)];
    if (!node_is(node_get(setup->configuration.node, "resolutionRules"), NODE_LIST))
        policy->resolved =
            texts_split(setup->arena, "/pods /replicationcontrollers apps/* batch/*", " ");
    FOR_EACH(item, &items) {
        if (!setting_read_record(setup->findings, item, layout, COUNT_OF(layout), parts))
            continue;
        texts_add(setup->arena, &policy->resolved, read_resource(setup, &parts[0]));
        read_resolution(setup, &parts[1]);
        if (parts[2].node)
            findings_add(setup->findings, FATE_DROPPED, parts[2].origin, no_streams);
    }
}

static bool is_listed(const struct texts *resources, const char *group, const char *resource)
{
    FOR_EACH(each, resources)
        if (text_equal(text_after(text_after(*each, group), "/"), resource))
            return true;
    return false;
}

static bool has_resolution_rule(const struct image_policy *policy, const char *group,
                                const char *resource)
{
    return is_listed(&policy->resolved, group, resource) ||
           is_listed(&policy->resolved, group, "*");
}

bool image_policy_resolves(const struct image_policy *policy, const char *group,
                           const char *resource)
{
    return policy->resolves_all || has_resolution_rule(policy, group, resource);
}

/* Only the resources of which the policy could refuse one. */
static void choose_rules(struct guard_setup *setup, const struct image_policy *policy)
{
#define RULE(group, resource, path) {group, resource, OPERATION_CREATE | OPERATION_UPDATE},
    static const struct guard_rule all[] = {POD_SPEC_RESOURCES(RULE)};
    struct guard_rule *rules = arena_alloc(setup->arena, sizeof all + sizeof *all);
    size_t count = 0;
    for (const struct guard_rule *each = all; each < all + COUNT_OF(all); each++) {
        bool is_wanted =
            policy->requires_resolution && has_resolution_rule(policy, each->group, each->resource);
        FOR_EACH(rule, &policy->rules)
            is_wanted = is_wanted || is_listed(&rule->resources, each->group, each->resource);
        if (is_wanted)
            rules[count++] = *each;
    }
    setup->rules = rules;
    if (count == 0)
        setup->idle = "it has no rule for a resource of this server";
}

static const char *read_integrated_registry(struct guard_setup *setup,
                                            const struct image_policy *policy)
{
    static const struct record_field layout[] = {
        {"internalRegistryHostname", TYPE_TEXT},
        {"externalRegistryHostname", TYPE_ANY},
        {"externalRegistryHostnames", TYPE_ANY},
        {"additionalTrustedCA", TYPE_ANY},
        {"allowedRegistriesForImport", TYPE_ANY},
        {"disableScheduledImport", TYPE_ANY},
        {"maxImagesBulkImportedPerRepository", TYPE_ANY},
        {"maxScheduledImageImportsPerMinute", TYPE_ANY},
        {"scheduledImageImportMinimumIntervalSeconds", TYPE_ANY},
    };
    struct setting parts[COUNT_OF(layout)];
    FOR_EACH(rule, &policy->rules) {
        if (!rule->needs_integrated_registry)
            continue;
        struct setting section = guard_setup_field(setup, "imagePolicyConfig", TYPE_MAPPING);
        setting_read_record(setup->findings, &section, layout, COUNT_OF(layout), parts);
        return setting_text(&parts[0]);
    }
    return NULL;
}

void image_policy_configure(struct guard_setup *setup)
{
    static const struct record_field layout[] = {{"resolveImages", TYPE_TEXT},
                                                 {"resolutionRules", TYPE_LIST},
                                                 {"executionRules", TYPE_LIST}};
    struct image_policy *policy = arena_alloc(setup->arena, sizeof *policy);
    struct setting parts[COUNT_OF(layout)];
    guard_setup_read(setup, "ImagePolicyConfig", layout, COUNT_OF(layout), parts);
    const char *resolution = read_resolution(setup, &parts[0]);
    policy->resolves_all = !text_equal(resolution, "DoNotAttempt");
    policy->requires_resolution = text_after(resolution, "Required");
    read_resolution_rules(setup, &parts[1], policy);
    read_rules(setup, &parts[2], policy);
    policy->integrated_registry = read_integrated_registry(setup, policy);
    choose_rules(setup, policy);
    setup->settings = policy;
}
