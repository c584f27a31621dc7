#include "launcher/prepare/hook_manifests.h"

#include "admission/plugins/table.h"
#include "hooks/common/context.h"
#include "lib/base/log.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/kube/kustomization.h"

#include <string.h>

/* The later of two would be applied over the earlier, and take away what only that one says. */
static void refuse_repeats(const struct manifests *manifests, struct origin origin,
                           struct findings *findings)
{
    struct arena *arena = findings->arena;
    struct table seen = {0};
    FOR_EACH(manifest, manifests) {
        const char *slash = strchr(manifest->api_version, '/');
        const char *key =
            arena_format(arena, "%.*s %s %s %s", slash ? (int)(slash - manifest->api_version) : 0,
                         manifest->api_version, manifest->kind,
                         manifest->namespace ? manifest->namespace : "default", manifest->name);
        const struct manifest *earlier = table_get(&seen, key);
        if (earlier && node_is_lost(earlier->node, manifest->node))
            findings_add(findings, FATE_INVALID, origin,
                         "%s: would replace %s; merge the two, or remove one", manifest->label,
                         earlier->label);
        table_put(arena, &seen, key, manifest);
    }
}

static struct manifests read_paths(const char *option, const struct texts *paths,
                                   struct findings *findings)
{
    struct origin origin = {.path = option};
    struct manifests manifests = {.skips_kustomize = true};
    struct error err;
    FOR_EACH(path, paths) {
        size_t before = manifests.count + manifests.problems.count;
        const char *earlier = STEAL(manifests.kustomization);
        if (!manifests_read(findings->arena, *path, &manifests, &err))
            findings_add(findings, FATE_INVALID, origin, "%s", err.text);
        else if (manifests.kustomization && manifests.count + manifests.problems.count == before)
            findings_add(findings, FATE_INVALID, origin,
                         "%s has no object but through %s; " KUSTOMIZATION_REMEDY, *path,
                         STEAL(manifests.kustomization));
        if (earlier)
            manifests.kustomization = earlier;
    }
    FOR_EACH(problem, &manifests.problems)
        findings_add(findings, FATE_INVALID, origin, "%s", *problem);
    FOR_EACH(warning, &manifests.warnings)
        findings_add(findings, FATE_DROPPED, origin, "%s", *warning);
    refuse_repeats(&manifests, origin, findings);
    return manifests;
}

static struct manifests keep_apiservices(struct manifests all, struct findings *findings)
{
    struct origin origin = {.path = "--apiservices"};
    struct manifests kept = {.kustomization = all.kustomization};
    FOR_EACH(manifest, &all) {
        if (!text_equal(manifest->kind, "APIService") ||
            !text_after(manifest->api_version, "apiregistration.k8s.io/")) {
            findings_add(findings, FATE_INVALID, origin,
                         "%s: not an APIService; give it to --manifests instead", manifest->label);
            continue;
        }
        LIST_APPEND(findings->arena, &kept, *manifest);
    }
    return kept;
}

static void refuse_if_unused(const struct hook_settings *settings, const char *option,
                             const struct texts *paths, const char *hook, struct findings *findings)
{
    if (paths->count > 0 && texts_has(&settings->skipped, hook))
        findings_add(findings, FATE_INVALID, (struct origin){.path = option},
                     "would not be applied, because hook %s is skipped; take one of the two out",
                     hook);
}

struct hook_manifests hook_manifests_read(const struct hook_settings *settings,
                                          struct findings *findings)
{
    struct hook_manifests read = {0};
    read.manifests = read_paths("--manifests", &settings->manifests, findings);
    read.apiservices =
        keep_apiservices(read_paths("--apiservices", &settings->apiservices, findings), findings);
    refuse_if_unused(settings, "--manifests", &settings->manifests, BOOTSTRAP_HOOK, findings);
    refuse_if_unused(settings, "--apiservices", &settings->apiservices, APISERVICES_HOOK, findings);
    return read;
}

void hook_manifests_log_passed_over(const struct hook_manifests *read)
{
    const char *path = read->manifests.kustomization ? read->manifests.kustomization
                                                     : read->apiservices.kustomization;
    if (path)
        log_info("passing over %s and its patches; " KUSTOMIZATION_REMEDY, path);
}

void hook_manifests_check(const struct hook_settings *settings, struct plan *plan)
{
    if (!guard_set_is_empty(plan->guards) && texts_has(&settings->skipped, GUARDS_HOOK))
        findings_add(&plan->findings, FATE_INVALID, (struct origin){.path = "--skip-hook"},
                     GUARDS_HOOK " enforces the guards that are on; to run without "
                                 "them, use --without");
}
