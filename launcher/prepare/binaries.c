#include "launcher/prepare/binaries.h"

#include "launcher/state/folders.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/texts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct program {
    const char *name;
    const char *option;
    const char *variable;
    const char *remedy;
};

static const struct program apiserver_program = {"kube-apiserver", "--apiserver",
                                                 "TEST_ASSET_KUBE_APISERVER", "run scripts/setup"};
static const struct program etcd_program = {"etcd", "--etcd", "TEST_ASSET_ETCD",
                                            "run scripts/setup"};

static bool is_envtest_folder(const char *folder)
{
    AUTO_FREE char *marker = memory_format("%s/" ENVTEST_FORMAT_FILE, folder);
    return access(marker, F_OK) == 0;
}

static bool check_runnable(const char *path, struct error *err)
{
    FILE_CALL(path);
    AUTO_ARENA struct arena arena = {0};
    struct stat file;
    struct stat self;
    if (stat(path, &file) != 0 || access(path, X_OK) != 0)
        return error_system(err, "%s", path);
    if (!S_ISREG(file.st_mode))
        return error_set(err, "%s is not a file; name the program itself", path);
    if ((stat("/proc/self/exe", &self) == 0 && self.st_dev == file.st_dev &&
         self.st_ino == file.st_ino) ||
        is_envtest_folder(path_folder(&arena, path)))
        return error_set(err, "%s is davit itself; name the real program", path);
    return true;
}

static const char *search(struct arena *arena, const struct texts *folders, const char *name)
{
    struct error err;
    FOR_EACH(folder, folders) {
        const char *path = path_resolve(arena, path_absolute(arena, *folder), name);
        if (check_runnable(path, &err))
            return path;
    }
    return NULL;
}

static struct texts usual_folders(struct arena *arena)
{
    struct texts folders = texts_of(arena, getenv("KUBEBUILDER_ASSETS"));
    struct texts on_path = texts_split(arena, getenv("PATH"), ":");
    FOR_EACH(folder, &on_path)
        texts_add(arena, &folders, *folder);
    /* Where scripts/setup puts them, for a user and for root. */
    const char *data = folders_data(arena);
    if (data)
        texts_add(arena, &folders, path_resolve(arena, data, "bin"));
    texts_add(arena, &folders, SYSTEM_TOOLS "/bin");
    texts_add(arena, &folders, "/usr/sbin"); /* which is not on a user's PATH */
    return folders;
}

static bool find(struct arena *arena, struct program program, const char *given, const char **path,
                 struct error *err)
{
    const char *named = given ? given : getenv(program.variable);
    struct texts folders = usual_folders(arena);
    const char *found = NULL;
    if (!named || *named == '\0') {
        found = search(arena, &folders, program.name);
        if (!found)
            return error_set(err, "%s is not on PATH; name it with %s, or %s", program.name,
                             program.option, program.remedy);
    } else if (!strchr(named, '/')) {
        found = search(arena, &folders, named);
    }
    if (!found) {
        found = path_absolute(arena, named);
        if (!check_runnable(found, err))
            return error_prefix(err, "%s", given ? program.option : program.variable);
    }
    *path = found;
    return true;
}

/* KUBEBUILDER_ASSETS, if the program is to come from there and does not; or NULL. */
static const char *find_lacking_assets(struct arena *arena, struct program program,
                                       const char *given)
{
    const char *assets = getenv("KUBEBUILDER_ASSETS");
    struct texts folders = texts_of(arena, assets);
    bool lacks = folders.count > 0 && !is_envtest_folder(assets) && !text_is_set(given) &&
                 !text_is_set(getenv(program.variable)) && !search(arena, &folders, program.name);
    return lacks ? assets : NULL;
}

const char *binaries_doubt_etcd(struct arena *arena, const struct binary_settings *binaries,
                                const char *path)
{
    const char *assets = find_lacking_assets(arena, etcd_program, binaries->etcd);
    return assets ? arena_format(arena,
                                 "KUBEBUILDER_ASSETS: %s has no etcd that can be run, so %s is "
                                 "used; correct or unset the variable",
                                 assets, path)
                  : NULL;
}

/* One from elsewhere would be of another version, and the tests would pass on that. */
bool binaries_find_apiserver(struct arena *arena, const struct binary_settings *binaries,
                             const char **path, struct error *err)
{
    const char *assets = find_lacking_assets(arena, apiserver_program, binaries->apiserver);
    if (assets)
        return error_set(err,
                         "KUBEBUILDER_ASSETS: %s has no kube-apiserver that can be run; correct or "
                         "unset the variable, or name one with --apiserver",
                         assets);
    return find(arena, apiserver_program, binaries->apiserver, path, err);
}

bool binaries_find_etcd(struct arena *arena, const struct binary_settings *binaries,
                        const char **path, struct error *err)
{
    return find(arena, etcd_program, binaries->etcd, path, err);
}

bool binaries_find_haproxy(struct arena *arena, const struct binary_settings *binaries,
                           const char **path, struct error *err)
{
    struct program program = {"haproxy", "--haproxy", "DAVIT_HAPROXY",
                              "install the haproxy package"};
    return find(arena, program, binaries->haproxy, path, err);
}

bool binaries_find_helm(struct arena *arena, const struct binary_settings *binaries,
                        const char **path, struct error *err)
{
    struct program program = {"helm", "--helm", "DAVIT_HELM", "install Helm 3"};
    return find(arena, program, binaries->helm, path, err);
}

static struct texts folders_beside(struct arena *arena, const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);
    struct texts folders = texts_of(arena, path_folder(arena, path));
    texts_add(arena, &folders, path_folder(arena, real ? real : path));
    return folders;
}

bool binaries_find_etcd_tool(struct arena *arena, const struct binary_settings *binaries,
                             const char **path, struct error *err)
{
    struct program program = {"etcdutl", "--etcdutl", "DAVIT_ETCDUTL", "run scripts/setup"};
    const char *etcd = NULL;
    struct texts places[] = {binaries_find_etcd(arena, binaries, &etcd, err)
                                 ? folders_beside(arena, etcd)
                                 : (struct texts){0},
                             usual_folders(arena)};
    *path = NULL;
    for (size_t i = 0; i < 2 * COUNT_OF(places) && !binaries->etcd_tool && !*path; i++)
        *path = search(arena, &places[i / 2], i % 2 ? "etcdctl" : "etcdutl");
    return *path || find(arena, program, binaries->etcd_tool, path, err);
}

static bool find_beside(struct arena *arena, struct program program, const char *given,
                        const char *apiserver, const char **path, struct error *err)
{
    struct texts beside = folders_beside(arena, apiserver);
    *path = given || text_is_set(getenv(program.variable)) ? NULL
                                                           : search(arena, &beside, program.name);
    return *path || find(arena, program, given, path, err);
}

bool binaries_find_companion(struct arena *arena, const struct binary_settings *binaries,
                             enum companion_kind kind, const char *apiserver, const char **path,
                             struct error *err)
{
    static const struct program programs[COMPANION_KINDS] = {
        {"kube-controller-manager", "--kube-controller-manager",
         "TEST_ASSET_KUBE_CONTROLLER_MANAGER", "run scripts/setup"},
        {"kube-scheduler", "--kube-scheduler", "TEST_ASSET_KUBE_SCHEDULER", "run scripts/setup"},
    };
    return find_beside(arena, programs[kind], binaries->companions[kind], apiserver, path, err);
}

bool binaries_find_kubectl(struct arena *arena, const struct binary_settings *binaries,
                           const char **path, struct error *err)
{
    struct program program = {"kubectl", "--kubectl", "TEST_ASSET_KUBECTL", "run scripts/setup"};
    const char *apiserver = NULL;
    return binaries_find_apiserver(arena, binaries, &apiserver, err)
               ? find_beside(arena, program, binaries->kubectl, apiserver, path, err)
               : find(arena, program, binaries->kubectl, path, err);
}
