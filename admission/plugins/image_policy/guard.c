/* ImagePolicy: each image of a pod or a pod template must pass the config's execution rules. */
#include "admission/plugins/guard.h"
#include "admission/plugins/image_policy/policy.h"
#include "admission/plugins/image_policy/reference.h"
#include "admission/plugins/pod.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/object.h"
#include "lib/kube/selector.h"

#include <string.h>

#define IGNORE_ANNOTATION "alpha.image.policy.openshift.io/ignore-rules"
#define RESOLVE_ANNOTATION "alpha.image.policy.openshift.io/resolve-names"

/* Those that count for one request. */
struct rules {
    const struct execution_rule **items;
    size_t count;
    bool needs_match; /* some rule for the resource allows, so an image that none matches is out */
    bool needs_image;
};

struct image {
    struct image_reference reference;
    const json_t *object; /* NULL unless it is resolved */
    const char *failure;  /* of an attempt to resolve it */
};

static struct rules select_rules(struct guard_call *call)
{
    const struct image_policy *policy = call->settings;
    const char *resource =
        arena_format(call->arena, "%s/%s", call->request->group, call->request->resource);
    const char *listed = json_string_value(
        json_object_get(json_at(call->namespace, "annotations"), IGNORE_ANNOTATION));
    struct texts ignored = texts_split(call->arena, listed ? listed : "", ",");
    struct rules rules = {.needs_image = policy->requires_resolution};
    FOR_EACH(rule, &policy->rules) {
        if (!texts_has(&rule->resources, resource))
            continue;
        rules.needs_match = rules.needs_match || !rule->rejects;
        if (!rule->ignores_namespace && texts_has(&ignored, rule->name))
            continue;
        rules.needs_image =
            rules.needs_image || rule->skips_unresolved || execution_rule_needs_image(rule);
        LIST_APPEND(call->arena, &rules, rule);
    }
    return rules;
}

static bool meets(const json_t *values, const struct value_conditions *conditions)
{
    FOR_EACH(condition, conditions) {
        const char *value = json_string_value(json_object_get(values, condition->key));
        if (condition->needs_only_key ? !value : !text_equal(value ? value : "", condition->value))
            return false;
    }
    return true;
}

static bool matches(const struct image_policy *policy, const struct execution_rule *rule,
                    const struct image *image)
{
    const char *registry = image->reference.registry;
    if ((rule->needs_integrated_registry && !text_equal(registry, policy->integrated_registry)) ||
        (rule->registries.count > 0 && !texts_has(&rule->registries, registry)))
        return false;
    if (!image->object)
        return !execution_rule_needs_image(rule);
    FOR_EACH(node, &rule->label_selectors) {
        json_auto_t *selector = node_to_json(*node);
        if (!selector_matches(selector, json_at(image->object, "metadata.labels")))
            return false;
    }
    return meets(json_at(image->object, "metadata.annotations"), &rule->annotations) &&
           meets(json_at(image->object, "dockerImageMetadata.Config.Labels"), &rule->docker_labels);
}

static bool accepts(const struct image_policy *policy, const struct rules *rules,
                    const struct image *image)
{
    bool has_match = false;
    if (image->failure && policy->requires_resolution)
        return false;
    FOR_EACH(each, rules) {
        const struct execution_rule *rule = *each;
        if ((rule->skips_unresolved && !image->object) ||
            matches(policy, rule, image) == rule->is_inverted)
            continue;
        if (rule->rejects)
            return false;
        has_match = true;
    }
    return has_match || !rules->needs_match;
}

/* False if it must wait. */
static bool resolve(struct guard_call *call, const struct rules *rules, const char *name,
                    struct image *image)
{
    struct arena *arena = call->arena;
    *image = (struct image){.reference = {"", ""}};
    bool is_valid = image_reference_parse(arena, name, &image->reference);
    const char *digest = image->reference.digest;
    if (!image_policy_resolves(call->settings, call->request->group, call->request->resource))
        return true;
    if (!is_valid)
        image->failure = "invalid reference format";
    else if (*digest == '\0')
        image->failure =
            arena_format(arena, "(%s) could not be resolved to an exact image reference", name);
    if (image->failure || !rules->needs_image)
        return true;

    const json_t *object = call->facts->read(
        arena_format(arena, "/apis/image.openshift.io/v1/images/%s", api_escape(arena, digest)),
        READ_IF_SERVED, call->facts->context);
    if (json_is_object(object))
        image->object = object;
    else
        image->failure = arena_format(arena, "images.image.openshift.io \"%s\" not found", digest);
    return object != NULL;
}

static bool resolves_all_names(struct arena *arena, const json_t *object, const char *spec_path)
{
    size_t length = strlen(spec_path) - strlen(".spec");
    const json_t *template =
        strchr(spec_path, '.') ? json_at(object, arena_slice(arena, spec_path, length)) : NULL;
    return text_equal(object_annotation(object, RESOLVE_ANNOTATION), "*") ||
           text_equal(object_annotation(template, RESOLVE_ANNOTATION), "*");
}

/* A new object with the image of each container that an update need not have judged again. */
static json_t *list_old_images(struct guard_call *call, const char *path)
{
    const json_t *old = call->request->old_object;
    struct pod_containers containers = pod_spec_list_containers(call->arena, json_at(old, path));
    json_t *images = json_object();
    if (resolves_all_names(call->arena, old, path) ==
        resolves_all_names(call->arena, call->object, path))
        FOR_EACH(container, &containers)
            json_object_set(images, json_text_at(container->object, "name"),
                            json_at(container->object, "image"));
    return images;
}

/* OpenShift leaves what a controller makes to the rules for the controller's own kind. */
static bool has_controller(const json_t *object)
{
    size_t index = 0;
    const json_t *owner = NULL;
    json_array_foreach(json_at(object, "metadata.ownerReferences"), index, owner)
        if (json_is_true(json_at(owner, "controller")))
            return true;
    return false;
}

static enum verdict check(struct guard_call *call)
{
    struct arena *arena = call->arena;
    const char *path = pod_spec_path(call->request);
    if (has_controller(call->object))
        return VERDICT_ALLOW;
    struct rules rules = select_rules(call);
    struct pod_containers containers = pod_spec_list_containers(arena, json_at(call->object, path));
    json_auto_t *old_images = list_old_images(call, path);
    struct texts errors = {0};
    FOR_EACH(container, &containers) {
        const char *name = json_text_at(container->object, "image");
        const json_t *old = json_object_get(old_images, json_text_at(container->object, "name"));
        struct image image;
        if (container->is_ephemeral || text_equal(json_string_value(old), name))
            continue;
        if (!resolve(call, &rules, name, &image))
            return guard_wait(call, "image %s could not be read", image.reference.digest);
        if (accepts(call->settings, &rules, &image))
            continue;
        const char *field = arena_format(arena, "%s.%s.image", path, container->path);
        call->field = errors.count == 0 ? field : call->field;
        texts_add(arena, &errors,
                  arena_format(arena, "%s: Forbidden: this image is prohibited by policy%s%s",
                               field, image.failure ? ": " : "",
                               image.failure ? image.failure : ""));
    }
    return errors.count == 0 ? VERDICT_ALLOW
                             : guard_reject_invalid(call, field_errors_join(arena, &errors));
}

/* It changes nothing, but checks in both phases, so that its refusal comes where OpenShift's does.
 */
const struct guard image_policy_guard = {
    .name = "ImagePolicy",
    .exemption = EXEMPT_SYSTEM,
    .needs_namespace = true,
    .configure = image_policy_configure,
    .mutate = check,
    .validate = check,
};
