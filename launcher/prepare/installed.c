#include "launcher/prepare/installed.h"

#include "flags/cache.h"
#include "launcher/state/folders.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>
#include <unistd.h>

struct installation {
    const char *folder;
    const char *version; /* without the v */
};

struct installations {
    struct installation *items;
    size_t count;
};

/* Each holds a folder for each version. kubebuilder's Makefile has setup-envtest use the last. */
static struct texts list_stores(struct arena *arena)
{
    const char *data = folders_data(arena);
    struct texts stores = texts_of(arena, data);
    texts_add(arena, &stores, SYSTEM_TOOLS);
    if (data)
        texts_add(arena, &stores,
                  path_resolve(arena, path_folder(arena, data), "kubebuilder-envtest/k8s"));
    texts_add(arena, &stores, path_absolute(arena, "bin/k8s"));
    return stores;
}

static const char *leading_number(struct arena *arena, const char *text)
{
    text += *text == 'v';
    return arena_slice(arena, text, strspn(text, "0123456789."));
}

static size_t count_parts(struct arena *arena, const char *version)
{
    return texts_split(arena, version, ".").count;
}

/* NULL if it does not run here, as one for another system would not. */
static const char *ask_version(struct arena *arena, const char *cache_folder, const char *path)
{
    CLEANUP(capabilities_clear) struct capabilities capabilities = {0};
    struct cache cache = cache_open(arena, cache_folder, "kube-apiserver", path);
    struct error err;
    if (!cache_describe(&cache, &capabilities, &err))
        return NULL;
    return leading_number(arena, capabilities_version(&capabilities));
}

static bool is_within(struct arena *arena, const char *version, const char *wanted)
{
    return text_equal(version, wanted) || text_after(version, arena_format(arena, "%s.", wanted));
}

/* Unless `wanted` is NULL, a folder that is named for another version is left out unasked. */
static struct installations list_installations(struct arena *arena, const char *cache,
                                               const char *wanted)
{
    struct installations found = {0};
    struct texts stores = list_stores(arena);
    struct texts folders = {0};
    struct error err;
    FOR_EACH(store, &stores)
        (void)file_list(arena, *store, &folders, &err);
    FOR_EACH(folder, &folders) {
        const char *path = path_resolve(arena, *folder, "kube-apiserver");
        const char *named = leading_number(arena, basename(*folder));
        bool may_fit = !wanted || !*named || is_within(arena, named, wanted) ||
                       is_within(arena, wanted, named);
        const char *version =
            may_fit && access(path, X_OK) == 0 ? ask_version(arena, cache, path) : NULL;
        if (version)
            LIST_APPEND(arena, &found, {*folder, version});
    }
    return found;
}

static bool refuse(struct arena *arena, const char *wanted, const char *cache, struct error *err)
{
    struct installations all = list_installations(arena, cache, NULL);
    struct texts versions = {0};
    FOR_EACH(each, &all)
        texts_add_once(arena, &versions, each->version);
    texts_sort(&versions);
    bool has_patch = count_parts(arena, wanted) == 3;
    return error_set(err,
                     "--kubernetes %s: not installed (%s%s); get it with `setup-envtest use %s%s` "
                     "or `scripts/setup --kubernetes %s%s`, or name a binary with --apiserver",
                     wanted, versions.count > 0 ? "there are " : "no version is",
                     texts_join(arena, &versions, ", "), wanted, has_patch ? "" : ".x", wanted,
                     has_patch ? "" : ".0");
}

bool installed_choose(struct arena *arena, const char *wanted, const char *cache,
                      struct binary_settings *binaries, struct error *err)
{
    const char *given = wanted + (*wanted == 'v');
    const char *number =
        text_ends(given, ".x") ? arena_slice(arena, given, strlen(given) - 2) : given;
    size_t parts = count_parts(arena, number);
    if (!text_equal(number, leading_number(arena, number)) || *number == '.' ||
        text_ends(number, ".") || strstr(number, "..") || parts < 2 || parts > 3)
        return error_set(err, "--kubernetes %.80s: not a version; write it like 1.29 or 1.29.4",
                         wanted);
    struct installations all = list_installations(arena, cache, number);
    const struct installation *best = NULL;
    FOR_EACH(each, &all)
        if (is_within(arena, each->version, number) &&
            (!best || strverscmp(each->version, best->version) > 0))
            best = each;
    if (!best)
        return refuse(arena, number, cache, err);
    const char *etcd = path_resolve(arena, best->folder, "etcd");
    binaries->apiserver = path_resolve(arena, best->folder, "kube-apiserver");
    if (!binaries->etcd && access(etcd, X_OK) == 0)
        binaries->etcd = etcd;
    return true;
}
