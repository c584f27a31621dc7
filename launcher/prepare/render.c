#include "launcher/prepare/render.h"

#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/process.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 120000 /* kustomize may have to clone a base */
};

/* Charts ask for these to find out whether they are on OpenShift: a group, and then its kinds. */
static const char *const openshift_apis[] = {
    "apps DeploymentConfig",
    "authorization Role RoleBinding ClusterRole ClusterRoleBinding",
    "build Build BuildConfig",
    "config ClusterVersion Infrastructure Ingress",
    "console ConsoleLink ConsolePlugin",
    "image Image ImageStream ImageStreamTag",
    "oauth OAuthClient",
    "operator IngressController",
    "project Project ProjectRequest",
    "quota ClusterResourceQuota",
    "route Route",
    "security SecurityContextConstraints",
    "template Template",
    "user User Group",
};

/* kustomize's warnings, which are about its own old fields, start with a comment sign. */
static const char *read_complaint(struct arena *arena, int fd)
{
    AUTO_BUFFER struct buffer text = {0};
    struct error err;
    lseek(fd, 0, SEEK_SET);
    (void)file_read_from(fd, "its errors", &text, &err);
    struct texts lines = texts_split(arena, buffer_text(&text), "\n");
    struct texts kept = {0};
    FOR_EACH(line, &lines)
        if (**line != '#')
            texts_add(arena, &kept, text_trim(arena, *line));
    return texts_join(arena, &kept, " ");
}

static bool run(struct arena *arena, const char *name, struct command_line *command,
                const char **manifests, struct error *err)
{
    AUTO_CLOSE int errors = memfd_create("errors", MFD_CLOEXEC);
    AUTO_BUFFER struct buffer output = {0};
    int status = 0;
    command->environment = process_environment(arena, NULL);
    if (errors < 0)
        return error_system(err, "make a file in memory");
    if (!process_capture_output(command, TIMEOUT_MS, errors, &output, &status, err))
        return false;
    if (status != 0)
        return error_set(err, "%s %s: %s", name, arena_take(arena, process_describe_end(status)),
                         read_complaint(arena, errors));
    *manifests = buffer_finish(arena, &output);
    return true;
}

bool render_kustomization(struct arena *arena, const struct binary_settings *binaries,
                          const char *folder, const char **manifests, struct error *err)
{
    if (!file_is_folder(folder))
        return error_set(err, "not a folder; name the one that holds kustomization.yaml");
    struct command_line command = {.arguments = texts_of(arena, "kustomize")};
    texts_add(arena, &command.arguments, path_absolute(arena, folder));
    return binaries_find_kubectl(arena, binaries, &command.program, err) &&
           run(arena, "kubectl kustomize", &command, manifests, err);
}

static const char *list_apis(struct arena *arena)
{
    struct texts all = {0};
    for (size_t i = 0; i < COUNT_OF(openshift_apis); i++) {
        struct texts words = texts_split(arena, openshift_apis[i], " ");
        const char *version = arena_format(arena, "%s.openshift.io/v1", words.items[0]);
        FOR_EACH(word, &words)
            texts_add(arena, &all,
                      word == words.items ? version : arena_format(arena, "%s/%s", version, *word));
    }
    return texts_join(arena, &all, ",");
}

bool render_chart(struct arena *arena, const struct binary_settings *binaries, const char *chart,
                  const struct chart_settings *settings, const char **manifests, struct error *err)
{
    struct command_line command = {.arguments = texts_of(arena, "template")};
    struct texts *words = &command.arguments;
    texts_add(arena, words, path_absolute(arena, chart));
    texts_add(arena, words, arena_format(arena, "--namespace=%s", settings->namespace));
    texts_add(arena, words,
              arena_format(arena, "--kube-version=1.%d.0", settings->kubernetes_minor));
    texts_add(arena, words, arena_format(arena, "--api-versions=%s", list_apis(arena)));
    FOR_EACH(path, &settings->values)
        texts_add(arena, words, arena_format(arena, "--values=%s", path_absolute(arena, *path)));
    FOR_EACH(assignment, &settings->assignments)
        texts_add(arena, words, arena_format(arena, "--set=%s", *assignment));
    return binaries_find_helm(arena, binaries, &command.program, err) &&
           run(arena, "helm template", &command, manifests, err);
}
