#include "launcher/prepare/planning.h"

#include "admission/config/admission.h"
#include "admission/config/authorization.h"
#include "flags/cache.h"
#include "flags/companion.h"
#include "flags/probe.h"
#include "flags/translate.h"
#include "flags/vet.h"
#include "launcher/prepare/credentials.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "patches/etcd_protection.h"
#include "patches/etcd_version.h"
#include "patches/front_door/plan.h"
#include "patches/handlers.h"

bool planning_wants(const struct plan_settings *settings, enum companion_kind kind)
{
    const struct texts *controllers = &settings->controllers;
    if (kind == COMPANION_SCHEDULER)
        return settings->scheduler;
    return controllers->count > (texts_has(controllers, "none") ? 1 : 0);
}

struct plan *plan_assemble(struct arena *arena, const struct config *config,
                           const struct capabilities *binary, const struct plan_settings *settings)
{
    struct plan *plan = plan_new(arena, config, binary);
    if (!config->readable)
        return plan;
    plan->door.wanted = settings->front_door;
    if (settings->is_for_tests)
        plan->profile = settings->openshift ? PROFILE_OPENSHIFT_TESTS : PROFILE_PLAIN_TESTS;
    plan->nodes = settings->is_for_tests ? settings->nodes : 0;
    plan->wanted_controllers = &settings->controllers;
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        plan->wants_companion[kind] = planning_wants(settings, kind);
    translate_config(plan);
    admission_plan(plan);
    handlers_plan(plan);
    vet_flags(plan);
    vet_unset_names(plan, &config->command_line);
    vet_unset_names(plan, &config->arguments);
    etcd_protection_plan(plan);
    authorization_plan(plan);
    if (settings->front_door)
        door_plan(plan);
    credentials_plan(plan);
    plan_finish(plan);
    return plan;
}

/* One binary, and what its plan is made from. */
struct subject {
    struct arena *arena;
    const struct config *config;
    const struct plan_settings *settings;
    const struct plan *server; /* NULL for kube-apiserver itself */
    enum companion_kind kind;
    const char *path;
    struct capabilities *capabilities;
    const char *cache; /* or NULL */
};

static struct plan *assemble(const struct subject *subject)
{
    return subject->server ? companion_plan(subject->server, subject->kind, subject->capabilities)
                           : plan_assemble(subject->arena, subject->config, subject->capabilities,
                                           subject->settings);
}

static struct plan *ask_and_plan(const struct subject *subject, struct error *err)
{
    /* An answer can raise a question: a hidden flag is found first, and then its value is tried. */
    const int max_rounds = 4;
    int runs_left = 200; /* what is unanswered by then is left for the server to judge */
    struct capabilities *capabilities = subject->capabilities;
    const char *program = subject->server ? companion_program(subject->kind) : "kube-apiserver";
    struct cache cache = cache_open(subject->arena, subject->cache, program, subject->path);
    if (!cache_describe(&cache, capabilities, err))
        return NULL;
    bool learned = false;
    struct plan *plan = assemble(subject);
    for (int round = 0; round < max_rounds && plan->questions.count > 0; round++) {
        if (probe_answer(subject->path, &plan->questions, capabilities, &runs_left) == 0)
            break;
        learned = true;
        plan = assemble(subject);
    }
    if (learned)
        cache_store(&cache, capabilities);
    return plan;
}

static bool plan_companion(struct subject subject, struct planning *planning, struct error *err)
{
    struct companion_binary *binary = &planning->companions[subject.kind];
    if (!binaries_find_companion(subject.arena, &subject.settings->binaries, subject.kind,
                                 planning->apiserver, &binary->path, err))
        return false;
    subject.server = planning->plan;
    subject.path = binary->path;
    subject.capabilities = &binary->capabilities;
    struct plan *plan = ask_and_plan(&subject, err);
    if (plan)
        companion_add(planning->plan, subject.kind, plan);
    return plan != NULL;
}

/* An etcd that is missing or does not run is reported when it is to be started. */
static void plan_etcd(const struct subject *subject, struct planning *planning)
{
    struct arena *arena = subject->arena;
    const char *path = NULL;
    struct error err;
    if (binaries_find_etcd(arena, &subject->settings->binaries, &path, &err)) {
        struct cache cache = cache_open(arena, subject->cache, "etcd", path);
        (void)cache_describe(&cache, &planning->etcd, &err);
    }
    if (planning->etcd.facts)
        etcd_version_plan(planning->plan, capabilities_version(&planning->etcd));
}

bool planning_run(struct arena *arena, const struct plan_settings *settings,
                  const struct folder_settings *folders, struct planning *planning,
                  struct error *err)
{
    struct subject subject = {
        arena,
        config_load(arena, &settings->configs, &settings->apiserver_flags, &settings->without),
        settings, .capabilities = &planning->capabilities};
    if (!subject.config->readable) {
        planning->plan = assemble(&subject);
        return true;
    }
    if (!folders_open_cache(arena, folders, &subject.cache, err) ||
        !binaries_find_apiserver(arena, &settings->binaries, &planning->apiserver, err))
        return false;
    subject.path = planning->apiserver;
    planning->plan = ask_and_plan(&subject, err);
    if (!planning->plan)
        return false;
    for (subject.kind = 0; subject.kind < COMPANION_KINDS; subject.kind++)
        if (planning_wants(settings, subject.kind) && !plan_companion(subject, planning, err))
            return false;
    if (planning->plan->etcd.wanted)
        plan_etcd(&subject, planning);
    return true;
}

static void add_named(struct arena *arena, const struct value *value, struct texts *paths)
{
    struct texts words = texts_split(arena, value->text, ",:=");
    FOR_EACH(word, &words)
        if (**word == '/' && !file_is_folder(*word))
            texts_add(arena, paths, *word);
}

struct texts planning_sources(struct arena *arena, const struct plan *plan, bool and_named)
{
    struct texts paths = texts_of(arena, plan->user_tokens.text);
    for (enum webhook_kind kind = 0; kind < WEBHOOK_KINDS; kind++)
        if (plan->webhooks[kind].kubeconfig.text)
            texts_add(arena, &paths, plan->webhooks[kind].kubeconfig.text);
    FOR_EACH(file, &plan->config->inlined)
        texts_add(arena, &paths, file->path);
    if (!and_named)
        return paths;
    if (plan->authorizer_kubeconfig.text)
        add_named(arena, &plan->authorizer_kubeconfig, &paths);
    FOR_EACH(flag, &plan->flags)
        if (!text_equal((*flag)->name, "audit-log-path"))
            FOR_EACH(value, &(*flag)->values)
                add_named(arena, value, &paths);
    FOR_EACH(flag, &plan->etcd.flags)
        add_named(arena, &flag->value, &paths);
    return paths;
}

void planning_clear(struct planning *planning)
{
    capabilities_clear(&planning->capabilities);
    capabilities_clear(&planning->etcd);
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        capabilities_clear(&planning->companions[kind].capabilities);
}
