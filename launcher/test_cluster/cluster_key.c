#include "launcher/test_cluster/cluster_key.h"

#include "flags/config.h"
#include "launcher/prepare/binaries.h"
#include "launcher/prepare/hook_manifests.h"
#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NETWORK_PART "network namespace"

/* The parts so far, each as NAME=DIGEST, and the facts of the next. */
struct builder {
    struct arena *arena;
    struct texts parts;
    struct buffer facts;
};

static void end_part(struct builder *key, const char *name)
{
    const char *digest = digest_text(key->arena, buffer_text(&key->facts));
    texts_add(key->arena, &key->parts, arena_format(key->arena, "%s=%.32s", name, digest));
    buffer_clear(&key->facts);
}

static void add(struct buffer *facts, const char *label, const char *text)
{
    buffer_format(facts, "%s %zu %s\n", label, strlen(text), text);
}

static void add_all(struct buffer *facts, const char *label, const struct texts *texts)
{
    FOR_EACH(text, texts)
        add(facts, label, *text);
}

static void add_if_file(struct arena *arena, struct buffer *facts, const char *path)
{
    if (file_is_regular(path))
        add(facts, "file", file_stamp(arena, path));
}

static void add_values(struct arena *arena, struct buffer *facts, const struct values *values)
{
    FOR_EACH(value, values) {
        struct texts pieces = texts_split(arena, value->text, ",:");
        add(facts, "value", value->text);
        add_if_file(arena, facts, value->text);
        FOR_EACH(piece, &pieces)
            add_if_file(arena, facts, *piece);
    }
}

/* The overlays' text is not enough: where its paths lead matters, and what is there. */
static void add_named_files(struct buffer *facts, const struct key_sources *sources)
{
    AUTO_ARENA struct arena arena = {0};
    const struct config *config =
        config_load(&arena, &sources->configs, &sources->run->plan.apiserver_flags, NULL);
    for (size_t i = 0; config->readable && i < field_count; i++)
        add_values(&arena, facts, &config->fields[i].values);
    FOR_EACH(argument, &config->arguments)
        add_values(&arena, facts, &argument->values);
    FOR_EACH(argument, &config->command_line)
        add_values(&arena, facts, &argument->values);
    FOR_EACH(file, &config->inlined)
        add_if_file(&arena, facts, file->path);
}

static void add_manifests(struct buffer *facts, const char *label,
                          const struct manifests *manifests)
{
    FOR_EACH(manifest, manifests) {
        json_auto_t *object = manifest_to_json(manifest);
        AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);
        add(facts, label, text ? text : "");
    }
}

static void add_hook_manifests(struct buffer *facts, const struct key_sources *sources)
{
    add_manifests(facts, "manifest", &sources->manifests->manifests);
    add_manifests(facts, "apiservice", &sources->manifests->apiservices);
    FOR_EACH(finding, sources->problems)
        add(facts, "problem", finding->reason);
    add_all(facts, "built", &sources->built);
}

static bool add_programs(struct builder *key, const struct plan_settings *plan, struct error *err)
{
    struct arena *arena = key->arena;
    const char *apiserver = NULL;
    const char *etcd = NULL;
    if (!binaries_find_apiserver(arena, &plan->binaries, &apiserver, err) ||
        !binaries_find_etcd(arena, &plan->binaries, &etcd, err))
        return false;
    add(&key->facts, "davit", file_stamp(arena, "/proc/self/exe"));
    end_part(key, CLUSTER_KEY_BUILD);
    add(&key->facts, "apiserver", file_content_stamp(arena, apiserver));
    end_part(key, "kube-apiserver");
    add(&key->facts, "etcd", file_content_stamp(arena, etcd));
    end_part(key, "etcd");
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        const char *path = NULL;
        if (!planning_wants(plan, kind))
            continue;
        if (!binaries_find_companion(arena, &plan->binaries, kind, apiserver, &path, err))
            return false;
        add(&key->facts, "companion", file_content_stamp(arena, path));
        if (kind == COMPANION_CONTROLLERS)
            add_all(&key->facts, "controller", &plan->controllers);
    }
    end_part(key, "controllers or scheduler");
    return true;
}

static void add_surroundings(struct builder *key)
{
    /* The loopback of another network namespace is out of reach. */
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    buffer_format(&key->facts, "%ju", (uintmax_t)network.st_ino);
    end_part(key, NETWORK_PART);

    struct texts variables = {0};
    struct texts prefixes =
        texts_split(key->arena, "ETCD_ KUBE_ GOGC= GODEBUG= GOMAXPROCS= GOMEMLIMIT=", " ");
    for (char **entry = environ; *entry; entry++)
        if (texts_has_prefix_of(&prefixes, *entry))
            texts_add(key->arena, &variables, *entry);
    texts_sort(&variables);
    add_all(&key->facts, "variable", &variables);
    end_part(key, CLUSTER_KEY_VARIABLES);
}

bool cluster_key_make(struct arena *arena, const struct key_sources *sources, const char **key,
                      struct error *err)
{
    const struct run_settings *run = sources->run;
    struct builder builder = {.arena = arena};
    struct buffer *facts = &builder.facts;
    if (!add_programs(&builder, &run->plan, err)) {
        buffer_clear(facts);
        return false;
    }
    add_surroundings(&builder);
    add_all(facts, "overlay", &sources->overlays);
    add_all(facts, "flag", &run->plan.apiserver_flags);
    add_named_files(facts, sources);
    end_part(&builder, "configs or flags, or the files that they name");
    FOR_EACH(option, &sources->options) {
        if (option->traits & (KEYED_BY_EFFECT | NOT_KEYED))
            continue;
        add_all(facts, "value", &option->values);
        end_part(&builder, arena_format(arena, "--%s", option->name));
    }
    add_hook_manifests(facts, sources);
    end_part(&builder, "manifests");
    *key = texts_join(arena, &builder.parts, ";");
    return true;
}

struct texts cluster_key_compare(struct arena *arena, const char *key, const char *other)
{
    struct texts ours = texts_split(arena, key, ";");
    struct texts theirs = texts_split(arena, other, ";");
    struct texts names = {0};
    /* Another build may have other parts, so then nothing is known of the rest. */
    for (size_t i = 0; i < ours.count && (i == 0 || texts_has(&theirs, ours.items[0])); i++)
        if (!texts_has(&theirs, ours.items[i]))
            texts_add(arena, &names,
                      arena_slice(arena, ours.items[i], strcspn(ours.items[i], "=")));
    return names;
}

const char *cluster_key_for_seed(struct arena *arena, const char *key)
{
    struct texts parts = texts_split(arena, key, ";");
    FOR_EACH(part, &parts)
        if (text_after(*part, NETWORK_PART))
            *part = "";
    return digest_text(arena, texts_join(arena, &parts, ";"));
}
