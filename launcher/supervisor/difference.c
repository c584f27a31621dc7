#include "launcher/supervisor/difference.h"

#include "launcher/front_door/haproxy_files.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pki.h"
#include "patches/front_door/plan.h"

#include <string.h>

/* A revision is compared as facts: a JSON object from the name of each thing to its content. */
static void add_fact(json_t *facts, const char *name, const char *content)
{
    AUTO_FREE char *key = text_printable(name);
    json_object_set_new(facts, key, json_printable(content));
}

/* Arguments of one name are next to each other, and make one fact. */
static void add_arguments(json_t *facts, const struct texts *arguments)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts values = {0};
    for (size_t i = 0; i < arguments->count; i++) {
        const char *argument = arguments->items[i];
        size_t length = strcspn(argument, "=");
        texts_add(&arena, &values, argument + length + 1);
        if (i + 1 < arguments->count && strncmp(argument, arguments->items[i + 1], length + 1) == 0)
            continue;
        add_fact(facts, arena_slice(&arena, argument, length), texts_join(&arena, &values, " "));
        values = (struct texts){0};
    }
}

static json_t *describe_child(const struct revision *revision, enum role role)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *facts = json_object();
    if (!revision->programs[role].path || role == ROLE_DOOR)
        return facts;
    add_fact(facts, "the binary", revision->programs[role].stamp);
    if (role == ROLE_ETCD) {
        FOR_EACH(flag, &revision->plan->etcd.flags)
            add_fact(facts, arena_format(&arena, "--%s", flag->name), flag->value.text);
        return facts;
    }
    struct texts arguments = plan_arguments(&arena, revision->plan, RUNTIME_PLACEHOLDER);
    add_arguments(facts, &arguments);
    /* The door keeps its file of authorities current by itself. */
    FOR_EACH(file, &revision->files)
        if (!text_equal(file->name, DOOR_AUTHORITIES))
            add_fact(facts, file->name, file->text);
    return facts;
}

static void add_manifests(json_t *facts, const char *name, const struct manifests *manifests)
{
    json_t *objects = json_from_texts(&manifests->problems);
    /* Digests, since all the objects at once may be far larger than their files. */
    FOR_EACH(manifest, manifests) {
        AUTO_ARENA struct arena arena = {0};
        json_auto_t *object = manifest_to_json(manifest);
        AUTO_FREE char *text = json_dumps(object, JSON_COMPACT | JSON_SORT_KEYS);
        json_array_append_new(objects, json_string(pki_digest(&arena, text)));
    }
    json_object_set_new(facts, name, objects);
}

static void add_door(json_t *facts, const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    struct haproxy_config config =
        haproxy_configure(&arena, plan, &(struct door_facts){.server_name = ""});
    struct texts sources = haproxy_files_sources(&arena, plan);
    FOR_EACH(line, &config.lines)
        texts_add(&arena, &sources, line->text);
    add_fact(facts, "the front door", texts_join(&arena, &sources, "\n"));
}

static json_t *describe_hooks(const struct revision *revision)
{
    json_t *facts = json_object();
    if (revision->plan->console_url)
        add_fact(facts, "the console's URL", revision->plan->console_url);
    if (revision->plan->door.wanted)
        add_door(facts, revision->plan);
    add_manifests(facts, "the manifests", &revision->hooks.manifests);
    add_manifests(facts, "the APIServices", &revision->hooks.apiservices);
    return facts;
}

static const char *show(const json_t *value)
{
    return value ? json_string_value(value) : "(unset)";
}

/* Takes over both. */
static struct texts compare(struct arena *arena, json_t *old, json_t *new)
{
    json_auto_t *all = json_copy(old);
    json_object_update(all, new);
    struct texts names = json_to_texts(arena, all);
    struct texts lines = {0};
    texts_sort(&names);
    FOR_EACH(name, &names) {
        const json_t *before = json_object_get(old, *name);
        const json_t *after = json_object_get(new, *name);
        if (json_equal(before, after))
            continue;
        texts_add(arena, &lines,
                  text_after(*name, "--")
                      ? arena_format(arena, "%s: %s -> %s", *name, show(before), show(after))
                      : arena_format(arena, "%s changed", *name));
    }
    json_decref(old);
    json_decref(new);
    return lines;
}

struct difference difference_find(struct arena *arena, const struct revision *old,
                                  const struct revision *new)
{
    struct difference difference = {.of_hooks =
                                        compare(arena, describe_hooks(old), describe_hooks(new))};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        difference.of_child[role] =
            compare(arena, describe_child(old, role), describe_child(new, role));
    return difference;
}
