#include "hooks/apiservices/handover.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

#define RECORD_VERSION "1"

bool handover_is_ours(const char *name, const json_t *operator_resource, const json_t *apiservice)
{
    bool may_go =
        text_equal(name, "v1.oauth.openshift.io") || text_equal(name, "v1.user.openshift.io");
    return !(may_go && json_is_true(json_at(operator_resource, "status.managingOAuthAPIServer")) &&
             object_annotation(apiservice, "authentication.operator.openshift.io/managed"));
}

bool handover_read_record(struct arena *arena, const json_t *config_map,
                          struct handover_record *record, struct error *err)
{
    int64_t changes = 0;
    if (config_map && (!text_equal(json_text_at(config_map, "data.version"), RECORD_VERSION) ||
                       !text_parse_integer(json_text_at(config_map, "data.changes"), &changes) ||
                       changes < 0 || changes > INT32_MAX))
        return error_set(err, "not a record of version " RECORD_VERSION
                              "; no Events are recorded until it is deleted");
    const char *unannounced = json_text_at(config_map, "data.unannounced");
    *record = (struct handover_record){
        .handed_over = texts_split(arena, json_text_at(config_map, "data.handedOver"), ","),
        .changes = changes,
        .unannounced = *unannounced ? arena_copy(arena, unannounced) : NULL,
    };
    return true;
}

void handover_write_record(const struct handover_record *record, json_t *config_map)
{
    AUTO_ARENA struct arena arena = {0};
    json_object_set_new(config_map, "data",
                        json_pack("{s:s, s:s, s:o, s:s*}", "version", RECORD_VERSION, "handedOver",
                                  texts_join(&arena, &record->handed_over, ","), "changes",
                                  json_sprintf("%" JSON_INTEGER_FORMAT, record->changes),
                                  "unannounced", record->unannounced));
}

bool handover_update_record(struct arena *arena, struct handover_record *record,
                            const struct texts *names, const struct texts *theirs)
{
    struct texts handed_over = {0};
    struct texts changes_made = {0};
    FOR_EACH(name, &record->handed_over) {
        if (texts_has(names, *name) && !texts_has(theirs, *name))
            texts_add(arena, &changes_made, arena_format(arena, "took back %s", *name));
        else
            texts_add(arena, &handed_over, *name);
    }
    FOR_EACH(name, theirs) {
        if (!texts_has(&record->handed_over, *name)) {
            texts_add(arena, &changes_made, arena_format(arena, "handed over %s", *name));
            texts_add(arena, &handed_over, *name);
        }
    }
    if (changes_made.count == 0)
        return false;
    texts_sort(&handed_over);
    *record = (struct handover_record){
        handed_over, record->changes + 1,
        arena_format(arena, "davit %s", texts_join(arena, &changes_made, ", and "))};
    return true;
}

/* The spec as the server would return it, so that an APIService that is right is not written. */
static json_t *normalize_spec(const json_t *wanted, const json_t *stored)
{
    json_t *spec = json_deep_copy(json_at(wanted, "spec"));
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(spec, next, key, value)
        if (json_is_null(value) || json_is_false(value) || text_equal(json_string_value(value), ""))
            json_object_del(spec, key);
    AUTO_ARENA struct arena arena = {0};
    struct texts lines = texts_split(&arena, json_text_at(spec, "caBundle"), " \r\n");
    if (lines.count > 0)
        json_object_set_new(spec, "caBundle", json_string(texts_join(&arena, &lines, "")));
    json_t *service = json_at(spec, "service");
    if (service && !json_at(service, "port"))
        json_object_set_new(service, "port", json_integer(443));
    /* OpenShift's service CA injects the bundle, and must not be fought over it. */
    if (service && !json_at(spec, "caBundle") && !json_at(spec, "insecureSkipTLSVerify"))
        json_object_set(spec, "caBundle", json_at(stored, "spec.caBundle"));
    return spec;
}

json_t *handover_repair(const json_t *wanted, const json_t *stored)
{
    json_auto_t *repaired = json_deep_copy(stored ? stored : wanted);
    json_object_set_new(repaired, "spec", normalize_spec(wanted, stored));
    json_overlay_member(json_at(repaired, "metadata"), json_at(wanted, "metadata"), "labels");
    json_overlay_member(json_at(repaired, "metadata"), json_at(wanted, "metadata"), "annotations");
    /* With this label, as `kubectl get` shows it for some, kube-apiserver would delete it. */
    json_object_del(json_at(repaired, "metadata.labels"),
                    "kube-aggregator.kubernetes.io/automanaged");
    if (json_object_size(json_at(repaired, "metadata.labels")) == 0)
        json_object_del(json_at(repaired, "metadata"), "labels");
    if (json_equal(repaired, stored))
        return NULL;
    /* Items of a list lack these two, and v1beta1 has the same fields as v1. */
    json_object_set_new(repaired, "apiVersion", json_string("apiregistration.k8s.io/v1"));
    json_object_set_new(repaired, "kind", json_string("APIService"));
    json_object_del(repaired, "status");
    return json_incref(repaired);
}
