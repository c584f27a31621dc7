#include "launcher/cli/commands.h"
#include "launcher/init/renewal.h"
#include "launcher/init/rotation.h"
#include "launcher/init/scaffold.h"
#include "launcher/node/roster.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/port.h"

#include <grp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>
#include <unistd.h>

static bool check_vacant(struct arena *arena, const char *folder, const char *name,
                         struct error *err)
{
    struct stat status;
    const char *path = path_resolve(arena, folder, name);
    return lstat(path, &status) != 0 ||
           error_set(err, "%s exists, and init never overwrites; choose another folder", path);
}

/* Notes each path that it makes, for the caller to take back if a later one fails. */
static bool make_folders(struct arena *arena, const char *path, struct texts *made,
                         struct error *err)
{
    if (file_is_folder(path))
        return true;
    const char *parent = path_folder(arena, path);
    if ((!text_equal(parent, path) && !make_folders(arena, parent, made, err)) ||
        !file_make_folders(path, 0700, err))
        return false;
    texts_add(arena, made, path);
    return true;
}

static bool write_files(struct arena *arena, const char *folder, const struct scaffold *scaffold,
                        struct texts *made, struct error *err)
{
    FOR_EACH(file, scaffold)
        if (!check_vacant(arena, folder, file->name, err))
            return false;
    FOR_EACH(file, scaffold) {
        const char *path = path_resolve(arena, folder, file->name);
        if (!make_folders(arena, path_folder(arena, path), made, err) ||
            !file_create(path, file->text, file->is_secret ? 0600 : 0644, err))
            return false;
        texts_add(arena, made, path);
    }
    return true;
}

/* `name` is a group's name or its number. */
static bool find_group(const char *name, gid_t *group, struct error *err)
{
    const struct group *entry = getgrnam(name);
    int64_t number = entry ? (int64_t)entry->gr_gid : -1;
    if (!entry && (!text_parse_integer(name, &number) || number < 0 || number >= UINT32_MAX))
        return error_set(err, "--group %s: no such group; make it first, or give its number", name);
    *group = (gid_t)number;
    return true;
}

/* Lets a service's group read what the server needs of the paths that were `made`. The authorities'
 * keys and the admin's kubeconfig stay the owner's alone. */
static bool share_with_group(const char *folder, const struct texts *made, gid_t group,
                             struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts withheld = texts_of(&arena, path_resolve(&arena, folder, SCAFFOLD_KUBECONFIG));
    struct texts authorities = scaffold_list_authorities(&arena);
    FOR_EACH(stem, &authorities)
        texts_add(&arena, &withheld,
                  path_resolve(&arena, folder, arena_format(&arena, "%s.key", *stem)));
    /* These two may have been there before. */
    struct texts paths = texts_of(&arena, folder);
    texts_add(&arena, &paths, path_resolve(&arena, folder, "pki"));
    FOR_EACH(path, made)
        texts_add(&arena, &paths, *path);
    FOR_EACH(path, &paths) {
        struct stat status;
        mode_t added = file_is_folder(*path) ? S_IRGRP | S_IXGRP : S_IRGRP;
        if (!texts_has(&withheld, *path) &&
            (stat(*path, &status) != 0 || chown(*path, (uid_t)-1, group) != 0 ||
             chmod(*path, (status.st_mode & ALLPERMS) | added) != 0))
            return error_system(err, "--group: give %s to that group", *path);
    }
    return true;
}

static const char reload[] =
    "Reload each davit that runs from this folder, with SIGHUP or `systemctl reload davit`.\n";

static bool commit(struct change_set *set, const char *verb, struct error *err)
{
    struct texts written = {0};
    bool is_done = change_set_commit(set, &written, err);
    FOR_EACH(path, &written)
        printf("%s %s\n", verb, *path);
    return is_done;
}

static bool renew(struct arena *arena, struct change_set *set, const struct options *options,
                  enum rotation_stage stage, struct error *err)
{
    if (stage == ROTATION_BEGUN)
        return error_set(
            err,
            "the authorities are being replaced; `--rotate-authorities finish` renews everything");
    if (!renewal_add_all(arena, set, &(struct renewal){options->hosts, options->rekey, NULL},
                         err) ||
        !commit(set, "Renewed", err))
        return false;
    if (options->rekey)
        printf("Next:\n  1. %s  2. Hand out the new " SCAFFOLD_KUBECONFIG ".\n"
               "The old certificates and tokens still work. To shut them out, use "
               "--rotate-authorities.\n",
               reload);
    return true;
}

static bool begin_rotation(struct arena *arena, struct change_set *set, const char *folder,
                           enum rotation_stage stage, struct error *err)
{
    if (stage == ROTATION_BEGUN && rotation_has_keys(arena, set))
        puts("The rotation has begun already; nothing more was changed.");
    else if (!rotation_add_begin(arena, set, err) || !commit(set, "Wrote", err))
        return false;
    printf("The old and the new authorities are now both trusted. Next:\n"
           "  1. %s"
           "  2. Hand out the new " SCAFFOLD_KUBECONFIG
           ", a new kubeconfig from `davit kubeconfig` for each user,\n"
           "     and pki/ca.crt to whatever else trusts this cluster.\n"
           "  3. Run `davit node add NAME` again for each node, and install the new files there.\n"
           "  4. Wait until pods have new tokens, which takes up to an hour.\n"
           "  5. davit init %s --rotate-authorities finish\n",
           reload, text_shell_quote(arena, folder));
    return true;
}

static bool finish_rotation(struct arena *arena, struct change_set *set, bool ignores_nodes,
                            enum rotation_stage stage, struct error *err)
{
    if (stage == ROTATION_NEVER_BEGUN)
        return error_set(err, "no rotation has begun; start with `--rotate-authorities begin`");
    if (stage == ROTATION_FINISHED)
        puts("The last rotation is finished already; nothing more was changed.");
    else if (!rotation_add_finish(arena, set, err) ||
             (!ignores_nodes && !roster_check_rotation(arena, set, err)) ||
             !commit(set, "Wrote", err))
        return false;
    printf("Only the new authorities are trusted. Next:\n"
           "  1. %s"
           "     Every certificate and token from before `begin` is refused from then on.\n"
           "  2. Make aggregated API servers forget the old ones:\n"
           "     kubectl -n kube-system delete configmap extension-apiserver-authentication\n"
           "  3. The server does not read the keys pki/*ca.key, so you may move them.\n",
           reload);
    return true;
}

static int change_keys(struct arena *arena, const struct options *options)
{
    AUTO_CHANGE_SET struct change_set *set = NULL;
    enum rotation_stage stage = ROTATION_NEVER_BEGUN;
    struct error err;
    bool is_done = change_set_open(arena, options->operand, &set, &err) &&
                   rotation_read_stage(set, &stage, &err) &&
                   (options->renew ? renew(arena, set, options, stage, &err)
                    : options->rotation == ROTATE_BEGIN
                        ? begin_rotation(arena, set, options->operand, stage, &err)
                        : finish_rotation(arena, set, options->ignores_nodes, stage, &err));
    return is_done ? STATUS_SUCCESS : command_fail(&err);
}

static const char *find_misuse(const struct options *options)
{
    bool rotates = options->rotation != ROTATE_NOTHING;
    if (rotates && (options->renew || options->rekey || options->hosts.count > 0))
        return "--rotate-authorities renews everything itself, so it takes no --renew, --rekey or "
               "--host";
    if (options->ignores_nodes && options->rotation != ROTATE_FINISH)
        return "--ignore-nodes goes with --rotate-authorities finish";
    if (options->rekey && !options->renew)
        return "--rekey goes with --renew";
    if ((rotates || options->renew) &&
        (options->free_ports || options->data_dir || options->production ||
         options->run.plan.openshift || options->service_group))
        return "--renew and --rotate-authorities leave the config alone, so they take no "
               "--free-ports, --data-dir, --production, --openshift or --group";
    if (options->service_group && !options->data_dir)
        return "--group lets the service write nothing here, so it needs a --data-dir elsewhere";
    return NULL;
}

static int run(struct arena *arena, const struct options *options)
{
    FOR_EACH(host, &options->hosts) {
        if (address_is_wildcard(*host) || (!address_is_ip(*host) && !address_is_name(*host))) {
            log_error("--host %s: give the name or IP address that clients use, with no port",
                      *host);
            return STATUS_USAGE;
        }
    }
    if (find_misuse(options)) {
        log_error("%s", find_misuse(options));
        return STATUS_USAGE;
    }
    if (options->renew || options->rotation != ROTATE_NOTHING)
        return change_keys(arena, options);
    const char *folder = options->operand;
    struct scaffold_request request = {options->hosts,
                                       {8443, 4001, 7001},
                                       options->data_dir ? path_absolute(arena, options->data_dir)
                                                         : SCAFFOLD_ETCD_FOLDER,
                                       options->production ? path_absolute(arena, folder) : NULL,
                                       options->production || options->run.plan.openshift,
                                       options->run.plan.openshift,
                                       .has_workers = true};
    if (!text_is_printable(request.data_folder) ||
        (request.production_folder && !text_is_printable(request.production_folder))) {
        log_error("%s must be printable UTF-8, as it goes into the config",
                  text_is_printable(request.data_folder) ? "the folder's path" : "--data-dir");
        return STATUS_USAGE;
    }
    struct scaffold scaffold = {0};
    struct texts made = {0};
    struct error err;
    gid_t group = 0;
    const char *shared = options->service_group;
    if (shared && !find_group(shared, &group, &err))
        return command_fail(&err);
    /* Data from an earlier cluster would be served under the new keys. */
    if (!check_vacant(arena, folder, SCAFFOLD_CONFIG, &err) ||
        !check_vacant(arena, folder, request.data_folder, &err) ||
        (options->free_ports && !port_find_free(request.ports, SCAFFOLD_PORTS, &err)) ||
        !scaffold_make(arena, &request, &scaffold, &err) ||
        !write_files(arena, folder, &scaffold, &made, &err) ||
        (shared && !share_with_group(folder, &made, group, &err))) {
        while (made.count > 0)
            remove(made.items[--made.count]);
        return command_fail(&err);
    }
    printf("Wrote a config, its keys and an admin's kubeconfig. Next:\n"
           "  davit run -c %s%s\n"
           "  kubectl --kubeconfig %s get namespaces\n",
           text_shell_quote(arena, path_resolve(arena, folder, SCAFFOLD_CONFIG)),
           request.has_scope ? " --controllers all" : "",
           text_shell_quote(arena, path_resolve(arena, folder, SCAFFOLD_KUBECONFIG)));
    puts("As in OpenShift, namespace default is exempt from SCCs, so try your pods in a namespace "
         "of your own.");
    return STATUS_SUCCESS;
}

const struct command command_init = {
    .name = "init",
    .group = GROUP_SERVER,
    .summary = "write a new config, its keys and an admin's kubeconfig",
    .operand = "DIR",
    .takes = TAKES_INIT,
    .help = "Writes master-config.yaml, pki/ and admin.kubeconfig into DIR, for a server with an\n"
            "embedded etcd. It listens on loopback unless --host is given. Never overwrites.\n"
            "With --renew, it reissues the certificates there instead, and --host adds a name.\n"
            "With --rotate-authorities, it replaces the authorities, in two steps.\n"
            "\n"
            "Examples:\n"
            "  davit init demo --free-ports --openshift\n"
            "  davit init /etc/davit --host api.example.com --host 192.0.2.10\n"
            "  davit init /etc/davit --group davit --production --data-dir /var/lib/davit/etcd\n"
            "  davit init /etc/davit --renew --rekey\n"
            "  davit init /etc/davit --rotate-authorities begin\n",
    .run = run,
};
