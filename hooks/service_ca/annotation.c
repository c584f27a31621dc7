#include "hooks/service_ca/annotation.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/kube/object.h"

static char *key_of(enum annotation_level level, const char *name)
{
    return memory_format("service.%s.openshift.io/%s", level == ANNOTATION_BETA ? "beta" : "alpha",
                         name);
}

const char *annotation_get(const json_t *object, enum annotation_level levels, const char *name)
{
    for (enum annotation_level each = ANNOTATION_BETA; each <= ANNOTATION_ALPHA; each++) {
        AUTO_FREE char *key = key_of(each, name);
        const char *value = object_annotation(object, key);
        if (levels & each && text_is_set(value))
            return value;
    }
    return NULL;
}

void annotation_set(json_t *object, enum annotation_level levels, const char *name,
                    const char *value)
{
    json_t *annotations = json_open_object(json_open_object(object, "metadata"), "annotations");
    for (enum annotation_level each = ANNOTATION_BETA; each <= ANNOTATION_ALPHA; each++) {
        AUTO_FREE char *key = key_of(each, name);
        if (levels & each && value)
            json_object_set_new(annotations, key, json_printable(value));
        else if (levels & each)
            json_object_del(annotations, key);
    }
}
