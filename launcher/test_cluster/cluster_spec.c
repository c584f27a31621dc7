#include "launcher/test_cluster/cluster_spec.h"

#include "flags/config.h"
#include "launcher/prepare/binaries.h"
#include "launcher/prepare/hook_manifests.h"
#include "lib/base/digest.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* A path to a file in memory, which stays open as long as the process lives. */
static const char *hold_in_memory(struct arena *arena, const char *text)
{
    int fd = memfd_create("config", MFD_CLOEXEC);
    (void)file_write_all(fd, text, strlen(text));
    return arena_format(arena, "/proc/self/fd/%d", fd);
}

/* The overlays' text is not enough: where its paths lead matters, and what is there. */
static void add_named_files(struct buffer *facts, const struct cluster_spec *spec)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts paths = {0};
    texts_add(&arena, &paths, hold_in_memory(&arena, "{apiVersion: v1, kind: MasterConfig}"));
    FOR_EACH(overlay, &spec->overlays)
        texts_add(&arena, &paths,
                  overlay->path ? overlay->path : hold_in_memory(&arena, overlay->text));
    const struct config *config =
        config_load(&arena, &paths, &spec->settings->plan.apiserver_flags);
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

static void add_hook_manifests(struct buffer *facts, const struct run_settings *settings)
{
    AUTO_ARENA struct arena arena = {0};
    struct findings findings = {.arena = &arena};
    struct hook_manifests setup = hook_manifests_read(&settings->hooks, &findings);
    add_manifests(facts, "manifest", &setup.manifests);
    add_manifests(facts, "apiservice", &setup.apiservices);
    FOR_EACH(finding, &findings)
        add(facts, "problem", finding->reason);
    add_all(facts, "skipped", &settings->hooks.skipped);
}

static bool add_environment(struct arena *arena, struct buffer *facts,
                            const struct run_settings *settings, struct error *err)
{
    const char *apiserver = NULL;
    const char *etcd = NULL;
    struct stat network = {0};
    if (!binaries_find_apiserver(arena, &settings->plan.binaries, &apiserver, err) ||
        !binaries_find_etcd(arena, &settings->plan.binaries, &etcd, err))
        return false;
    add(facts, "davit", file_stamp(arena, "/proc/self/exe"));
    add(facts, "apiserver", file_content_stamp(arena, apiserver));
    add(facts, "etcd", file_content_stamp(arena, etcd));
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        const char *path = NULL;
        if (!planning_wants(&settings->plan, kind))
            continue;
        if (!binaries_find_companion(arena, &settings->plan.binaries, kind, apiserver, &path, err))
            return false;
        add(facts, "companion", file_content_stamp(arena, path));
    }
    add_all(facts, "controller", &settings->plan.controllers);
    /* The loopback of another network namespace is out of reach. */
    stat("/proc/self/ns/net", &network);
    buffer_format(facts, "network %ju\n", (uintmax_t)network.st_ino);
    struct texts variables = {0};
    struct texts prefixes =
        texts_split(arena, "ETCD_ KUBE_ GOGC= GODEBUG= GOMAXPROCS= GOMEMLIMIT=", " ");
    for (char **entry = environ; *entry; entry++)
        if (texts_has_prefix_of(&prefixes, *entry))
            texts_add(arena, &variables, *entry);
    texts_sort(&variables);
    add_all(facts, "variable", &variables);
    return true;
}

static bool read_overlay(struct arena *arena, const char *path, struct overlay *overlay,
                         struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    bool is_input = text_equal(path, "-") || text_equal(path, "/dev/stdin");
    if (is_input ? !file_read_from(STDIN_FILENO, "standard input", &text, err)
                 : !file_read(path, &text, err))
        return false;
    overlay->path = file_is_stream(path) ? NULL : path;
    /* A NUL, as in UTF-16, would cut the text short. A file is told apart by its stamp then. */
    bool is_whole = strlen(buffer_text(&text)) == text.length;
    overlay->text = is_whole ? arena_copy(arena, buffer_text(&text)) : file_stamp(arena, path);
    return is_whole || overlay->path || error_set(err, "-c %s: a piped config must be UTF-8", path);
}

static bool make_key(struct arena *arena, struct cluster_spec *spec, struct error *err)
{
    AUTO_BUFFER struct buffer facts = {0};
    const struct run_settings *settings = spec->settings;
    if (!add_environment(arena, &facts, settings, err))
        return false;
    FOR_EACH(overlay, &spec->overlays)
        add(&facts, "overlay", overlay->text);
    add_all(&facts, "flag", &settings->plan.apiserver_flags);
    add_all(&facts, "without", &settings->plan.without);
    add_named_files(&facts, spec);
    add_hook_manifests(&facts, settings);
    spec->key = digest_text(arena, facts.data);
    return true;
}

static bool check_files(const char *option, const struct texts *paths, struct error *err)
{
    FOR_EACH(path, paths)
        if (file_is_stream(*path))
            return error_set(err,
                             "%s %s: a test cluster cannot read a pipe; name a file or a folder",
                             option, *path);
    return true;
}

bool cluster_spec_read(struct arena *arena, const struct run_settings *settings,
                       struct cluster_spec *spec, struct error *err)
{
    *spec = (struct cluster_spec){.settings = settings};
    FOR_EACH(path, &settings->plan.configs) {
        struct overlay overlay;
        if (!read_overlay(arena, *path, &overlay, err))
            return false;
        LIST_APPEND(arena, &spec->overlays, overlay);
    }
    return check_files("--manifests", &settings->hooks.manifests, err) &&
           check_files("--apiservices", &settings->hooks.apiservices, err) &&
           make_key(arena, spec, err);
}

bool cluster_spec_is_current(const struct cluster_spec *spec)
{
    AUTO_ARENA struct arena arena = {0};
    struct cluster_spec again = {.settings = spec->settings};
    struct error err;
    FOR_EACH(overlay, &spec->overlays) {
        struct overlay copy = *overlay;
        if (overlay->path && !read_overlay(&arena, overlay->path, &copy, &err))
            return false;
        LIST_APPEND(&arena, &again.overlays, copy);
    }
    return make_key(&arena, &again, &err) && text_equal(again.key, spec->key);
}
