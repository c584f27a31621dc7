#include "launcher/admit/workload.h"

#include "launcher/admit/shape.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdlib.h>
#include <string.h>

static const struct member *find_member(const struct node *node, const char *name)
{
    int64_t index = -1;
    if (node_is(node, NODE_LIST))
        return text_parse_integer(name, &index) && (size_t)index < node->count ? &node->items[index]
                                                                               : NULL;
    for (size_t i = 0; node_is(node, NODE_MAPPING) && i < node->count; i++)
        if (text_equal(node->items[i].key, name))
            return &node->items[i];
    return NULL;
}

struct search {
    struct arena *arena;
    const struct manifest *manifest;
    struct workloads found;
    struct texts *problems;
};

/* The way from the top of a manifest to a value in it. */
struct step {
    const struct step *before;
    const char *key; /* NULL in a list */
    size_t index;
};

static const char *format_path(struct arena *arena, const struct step *step)
{
    if (!step)
        return "";
    const char *before = format_path(arena, step->before);
    if (!step->key)
        return arena_format(arena, "%s[%zu]", before, step->index);
    return strpbrk(step->key, ".[")
               ? arena_format(arena, "%s[%.100s]", before, step->key)
               : arena_format(arena, "%s%s%.100s", before, *before ? "." : "", step->key);
}

static bool has_containers(const struct node *node)
{
    static const char *const keys[] = {"containers", "initContainers"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct node *list = node_get(node, keys[i]);
        if (node_is(list, NODE_LIST) && list->count > 0 &&
            node_is(list->items->value, NODE_MAPPING))
            return true;
    }
    return false;
}

/* Tekton's steps are such, and so is an item of `containers` that has lost its dash. */
static bool is_container(const struct node *node, const struct step *step)
{
    return node_text(node_get(node, "image")) &&
           (node_is(node_get(node, "securityContext"), NODE_MAPPING) ||
            (step && (text_equal(step->key, "containers") || text_equal(step->key, "container"))));
}

/* Returns false once it has found a problem, as one is enough for an object. */
static bool search_below(struct search *search, const struct node *node, const struct step *step)
{
    const struct manifest *manifest = search->manifest;
    struct arena *arena = search->arena;
    if (step && has_containers(node_get(node, "spec")) &&
        kind_may_be_custom(manifest->api_version)) {
        LIST_APPEND(arena, &search->found, {manifest, NULL, format_path(arena, step), node});
        return true;
    }
    if (has_containers(node) || is_container(node, step)) {
        texts_add(arena, search->problems,
                  arena_format(arena,
                               "%s: it has containers in %s, but davit cannot tell what pod they "
                               "become; check its kind and its indentation, or run its operator "
                               "under `davit exec --openshift` and add --skip-kind %.100s",
                               manifest->label, step ? format_path(arena, step) : "its top level",
                               manifest->kind));
        return false;
    }
    for (size_t i = 0; i < node->count; i++)
        if ((step || !text_equal(node->items[i].key, "status")) &&
            !search_below(search, node->items[i].value,
                          &(struct step){step, node->items[i].key, i}))
            return false;
    return true;
}

struct workloads workload_list(struct arena *arena, const struct manifest *manifest,
                               struct texts *problems)
{
    struct search search = {arena, manifest, .problems = problems};
    const struct known_kind *kind = kind_find(manifest->api_version, manifest->kind);
    if (kind && kind->resource) {
        struct workload workload = {manifest, kind, kind->pod_path, manifest->node};
        struct texts keys = texts_split(arena, kind->pod_path, ".");
        FOR_EACH(key, &keys) {
            const struct member *member = find_member(workload.template, *key);
            workload.template = member ? member->value : NULL;
        }
        LIST_APPEND(arena, &search.found, workload);
    }
    if (!kind || !kind->pod_path)
        search_below(&search, manifest->node, NULL);
    return search.found;
}

/* Returns a new reference. Helm writes 1000660000 as 1.00066e+09. */
static json_t *tidy(json_t *value)
{
    const double exact = 9007199254740992.0;
    double number = json_real_value(value);
    if (json_is_real(value) && number > -exact && number < exact &&
        number == (double)(json_int_t)number)
        return json_integer((json_int_t)number);
    const char *key = NULL;
    json_t *member = NULL;
    void *next = NULL;
    json_object_foreach_safe(value, next, key, member) {
        if (json_is_null(member))
            json_object_del(value, key);
        else
            json_object_set_new(value, key, tidy(member));
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        json_array_set_new(value, i, tidy(json_array_get(value, i)));
    return json_incref(value);
}

json_t *workload_to_json(const struct manifest *manifest)
{
    json_auto_t *object = manifest_to_json(manifest);
    return tidy(object);
}

static const struct node *list_claims(const struct workload *workload)
{
    const struct node *claims =
        node_get(node_get(workload->manifest->node, "spec"), "volumeClaimTemplates");
    return text_ends(workload->manifest->kind, "StatefulSet") && node_is(claims, NODE_LIST) ? claims
                                                                                            : NULL;
}

/* A claim takes the place of a volume of its name. The others come last, unlike the controller's,
 * so that the template's own keep their indexes. */
static void add_claims(const struct node *claims, json_t *spec)
{
    json_auto_t *by_name = json_object();
    size_t index = 0;
    json_t *volume = NULL;
    if (!json_at(spec, "volumes"))
        json_object_set_new(spec, "volumes", json_array());
    json_array_foreach(json_at(spec, "volumes"), index, volume)
        json_object_set(by_name, json_text_at(volume, "name"), volume);
    FOR_EACH(claim, claims) {
        const char *name = node_text(node_get(node_get(claim->value, "metadata"), "name"));
        json_auto_t *made =
            json_pack("{s:s?, s:{s:s?}}", "name", name, "persistentVolumeClaim", "claimName", name);
        json_t *own = name ? json_object_get(by_name, name) : NULL;
        json_object_clear(own);
        if (own)
            json_object_update(own, made);
        else
            json_array_append(json_at(spec, "volumes"), made);
    }
}

/* An image trigger fills in the image before OpenShift makes any pod, so it may be left blank. */
static void fill_triggered_images(const struct node *owner, json_t *spec)
{
    static const char *const lists[] = {"initContainers", "containers"};
    const struct node *triggers = node_get(node_get(owner, "spec"), "triggers");
    const struct node *annotations = node_get(node_get(owner, "metadata"), "annotations");
    bool has_trigger = node_get(annotations, "image.openshift.io/triggers") != NULL;
    for (size_t i = 0; node_is(triggers, NODE_LIST) && i < triggers->count; i++)
        has_trigger = has_trigger || node_get(triggers->items[i].value, "imageChangeParams");
    for (size_t i = 0; has_trigger && i < COUNT_OF(lists); i++) {
        size_t index = 0;
        json_t *container = NULL;
        json_array_foreach(json_at(spec, lists[i]), index, container) {
            const char *image = json_text_at(container, "image");
            if (image[strspn(image, " ")] == '\0')
                json_object_set_new(container, "image", json_string("image-of-the-trigger"));
        }
    }
}

bool workload_make_pod(struct arena *arena, const struct workload *workload, json_t **pod,
                       const char **field, struct error *err)
{
    json_auto_t *given =
        workload->template ? node_to_kubectl_json(workload->template) : json_null();
    json_auto_t *template = tidy(given);
    json_auto_t *made =
        json_pack("{s:s, s:s, s:O*, s:O*}", "apiVersion", "v1", "kind", "Pod", "metadata",
                  json_at(template, "metadata"), "spec", json_at(template, "spec"));
    const char *misfit = shape_find_misfit(arena, made, err);
    *field = misfit ? misfit : "spec.containers";
    if (misfit)
        return false;
    /* An operator may add the main container to a custom kind's template. */
    if (workload->kind && json_array_size(json_at(made, "spec.containers")) == 0)
        return error_set(err, "is missing or empty; a pod needs a container");
    fill_triggered_images(workload->manifest->node, json_at(made, "spec"));
    if (list_claims(workload))
        add_claims(list_claims(workload), json_at(made, "spec"));
    *pod = STEAL(made);
    return true;
}

const char *workload_place_field(struct arena *arena, const struct workload *workload,
                                 const char *field)
{
    const struct node *volumes = node_get(node_get(workload->template, "spec"), "volumes");
    const char *index = text_after(field, "spec.volumes[");
    if (index && strtoul(index, NULL, 10) >= (volumes ? volumes->count : 0) &&
        list_claims(workload))
        return "spec.volumeClaimTemplates";
    return arena_format(arena, "%s%s%s", workload->path, *workload->path ? "." : "", field);
}

int workload_find_line(const struct manifest *manifest, const char *field)
{
    AUTO_ARENA struct arena arena = {0};
    const struct node *node = manifest->node;
    int line = node->line;
    while (*field) {
        bool is_bracketed = *field == '[';
        field += is_bracketed || *field == '.';
        size_t length = strcspn(field, is_bracketed ? "]" : ".[");
        const struct member *member = find_member(node, arena_slice(&arena, field, length));
        if (!member)
            break;
        node = member->value;
        line = member->line;
        field += length + (is_bracketed && field[length]);
    }
    return line;
}
