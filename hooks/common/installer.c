#include "hooks/common/installer.h"

#include "lib/base/json.h"
#include "lib/kube/object.h"

struct installer {
    const struct installer_type *type;
    json_t *objects; /* by key, which is "Kind name" */
    struct queue *queue;
};

static bool install(struct task *task)
{
    const struct installer *installer = task->context;
    const struct installer_type *type = installer->type;
    json_t *fixed = json_object_get(installer->objects, task->key);
    struct ensure spec = {.subject = task->key,
                          .collection = object_collection(&task->arena, fixed),
                          .name = json_text_at(fixed, "metadata.name"),
                          .want = type->want,
                          .context = fixed};
    const json_t *stored = NULL;
    struct error err;
    if (!ensure_read(task, &spec, &stored))
        return false;
    if (type->check && !type->check(stored, fixed, &err))
        return ensure_refused(task, task->key, err.text);
    spec.is_optional = stored || !type->must_create;
    return ensure_object(task, &spec);
}

struct installer *installer_new(struct hook *hook, const struct installer_type *type)
{
    static const struct queue_type installs = {.reconcile = install, .parallel = 4};
    struct installer *installer = arena_alloc(&hook->arena, sizeof *installer);
    installer->type = type;
    installer->objects = hook_own_json(hook, json_object());
    installer->queue = hook_queue(hook, &installs, installer);
    return installer;
}

void installer_add(struct installer *installer, const json_t *objects)
{
    size_t index = 0;
    json_t *object = NULL;
    json_array_foreach(objects, index, object) {
        AUTO_FREE char *key = memory_format("%s %s", json_text_at(object, "kind"),
                                            json_text_at(object, "metadata.name"));
        if (json_equal(object, json_object_get(installer->objects, key)))
            continue;
        json_object_set(installer->objects, key, object);
        queue_hasten(installer->queue, key, 0);
    }
}

void installer_redo(struct installer *installer, const char *kind, const char *name)
{
    AUTO_FREE char *key = memory_format("%s %s", kind, name);
    if (json_object_get(installer->objects, key))
        queue_hasten(installer->queue, key, 0);
}

bool installer_await(struct task *run, struct installer *installer)
{
    return hook_await_queue(run, installer->queue);
}
