#include "launcher/prepare/planning.h"

#include "admission/config/admission.h"
#include "admission/config/authorization.h"
#include "flags/cache.h"
#include "flags/probe.h"
#include "flags/translate.h"
#include "flags/vet.h"
#include "launcher/prepare/credentials.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "patches/front_door/plan.h"
#include "patches/handlers.h"

struct plan *plan_assemble(struct arena *arena, const struct config *config,
                           const struct capabilities *binary, const struct plan_settings *settings)
{
    struct plan *plan = plan_new(arena, config, binary);
    if (!config->readable)
        return plan;
    plan->door.wanted = settings->front_door;
    plan->without = &settings->without;
    translate_config(plan);
    admission_plan(plan);
    handlers_plan(plan);
    vet_flags(plan);
    authorization_plan(plan);
    if (settings->front_door)
        door_plan(plan);
    credentials_plan(plan);
    plan_finish(plan);
    return plan;
}

void planning_note_binary(struct plan *plan, const struct binary_settings *binaries,
                          const char *path)
{
    const char *doubt = path ? binaries_doubt(plan->arena, binaries, path) : NULL;
    if (doubt)
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){0}, "%s", doubt);
}

bool planning_run(struct arena *arena, const struct plan_settings *settings,
                  const struct folder_settings *folders, struct planning *planning,
                  struct error *err)
{
    /* An answer can raise a question: a hidden flag is found first, and then its value is tried. */
    const int max_rounds = 4;
    int runs_left = 200; /* what is unanswered by then is left for the server to judge */
    struct capabilities *capabilities = &planning->capabilities;
    const struct config *config =
        config_load(arena, &settings->configs, &settings->apiserver_flags);
    if (!config->readable) {
        planning->plan = plan_assemble(arena, config, capabilities, settings);
        return true;
    }
    if (!binaries_find_apiserver(arena, &settings->binaries, &planning->apiserver, err))
        return false;

    struct cache cache = cache_open(arena, folders_cache(arena, folders), planning->apiserver);
    bool learned = !cache_load(&cache, capabilities);
    if (learned && !probe_describe(planning->apiserver, capabilities, err))
        return false;
    planning->plan = plan_assemble(arena, config, capabilities, settings);
    for (int round = 0; round < max_rounds && planning->plan->questions.count > 0; round++) {
        if (probe_answer(planning->apiserver, &planning->plan->questions, capabilities,
                         &runs_left) == 0)
            break;
        learned = true;
        planning->plan = plan_assemble(arena, config, capabilities, settings);
    }
    if (learned)
        cache_store(&cache, capabilities);
    planning_note_binary(planning->plan, &settings->binaries, planning->apiserver);
    return true;
}

bool planning_resume(struct arena *arena, const struct plan_settings *settings,
                     struct planning *planning, struct error *err)
{
    const struct config *config =
        config_load(arena, &settings->configs, &settings->apiserver_flags);
    if (config->readable && !planning->capabilities.facts)
        return error_set(err, "the config changed while it was being read; try again");
    if (config->readable &&
        !binaries_find_apiserver(arena, &settings->binaries, &planning->apiserver, err))
        return false;
    planning->plan = plan_assemble(arena, config, &planning->capabilities, settings);
    planning_note_binary(planning->plan, &settings->binaries, planning->apiserver);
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
}
