#include "flags/config.h"
#include "launcher/cli/commands.h"
#include "launcher/init/renewal.h"
#include "launcher/init/scaffold.h"
#include "launcher/test_cluster/registry.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"

#include <stdio.h>
#include <string.h>

enum {
    DEFAULT_DAYS = 90,
    MAX_NAME_BYTES = 1000,
};

static bool is_name(const char *text)
{
    return text_is_printable(text) && !text_has_control(text) && strlen(text) <= MAX_NAME_BYTES;
}

static const char *find_misuse(const struct options *options)
{
    if (options->folder && options->operand)
        return "name either a test cluster or a folder with --dir, not both";
    if (!options->user)
        return options->groups.count > 0 || options->days ? "--group and --days need --user" : NULL;
    if (options->days > SCAFFOLD_LEAF_DAYS)
        return "--days can be at most 3650";
    FOR_EACH(group, &options->groups)
        if (!is_name(*group))
            return "--group must be printable UTF-8, of at most 1,000 bytes";
    return is_name(options->user) ? NULL : "--user must be printable UTF-8, of at most 1,000 bytes";
}

/* The folder with the authority, and the admin's kubeconfig. */
struct source_files {
    const char *folder;
    const char *admin;
    const char *context;
};

static bool find_cluster(struct arena *arena, const struct options *options, const char *name,
                         struct source_files *files, struct error *err)
{
    struct registry registry;
    struct cluster *cluster = NULL;
    if (!registry_read(&registry, arena, &options->run.folders, err) ||
        !registry_require(&registry, name, &cluster, err))
        return false;
    *files =
        (struct source_files){cluster->folder, cluster_file(arena, cluster, CLUSTER_KUBECONFIG),
                              cluster_context(arena, cluster)};
    return file_is_regular(files->admin) ||
           error_set(err, "cluster %s is still starting; `davit up %s` waits for it", name, name);
}

/* The admin's kubeconfig may be kept elsewhere, and the config's public URL then serves. */
static bool find_server(struct arena *arena, const struct change_set *set, const char *like,
                        struct http_peer *peer, struct error *err)
{
    struct kubeconfigs files;
    struct kubeconfig_context context = {0};
    const char *current = SCAFFOLD_CONTEXT;
    if (file_is_regular(like)) {
        if (!kubeconfigs_load(arena, texts_of(arena, like), &files, err))
            return false;
        struct texts contexts = kubeconfigs_contexts(arena, &files);
        if ((!texts_has(&contexts, current) && !kubeconfigs_current(&files, &current, err)) ||
            !kubeconfigs_read_context(arena, &files, current, &context, err))
            return false;
        *peer = (struct http_peer){.url = node_text(node_get(context.cluster, "server")),
                                   .host = node_text(node_get(context.cluster, "tls-server-name")),
                                   .authority = context.peer.authority};
        return true;
    }
    struct texts paths = texts_of(arena, change_set_path(set, SCAFFOLD_CONFIG));
    const struct config *config = config_load(arena, &paths, &(struct texts){0}, NULL);
    peer->url = config->readable ? setting_text(config_field(config, "masterPublicURL")) : NULL;
    return peer->url || error_set(err, "%s has no masterPublicURL, and there is no %s; restore one",
                                  paths.items[0], like);
}

static bool make_for_user(struct arena *arena, const struct options *options,
                          const struct source_files *files, const char **kubeconfig,
                          struct error *err)
{
    AUTO_CHANGE_SET struct change_set *set = NULL;
    struct identity authority;
    struct identity user;
    struct http_peer peer = {0};
    struct certificate_request certificate = {.common_name = options->user,
                                              .organizations = options->groups,
                                              .uses = USE_CLIENT,
                                              .days = options->days ? options->days : DEFAULT_DAYS,
                                              .issuer = &authority};
    if (!change_set_open(arena, files->folder, &set, err) ||
        !find_server(arena, set, files->admin, &peer, err) ||
        !renewal_read_authority(arena, set, SCAFFOLD_AUTHORITY, &authority, err) ||
        !pki_issue(arena, &certificate, &user, err))
        return false;
    peer.authority = peer.authority ? peer.authority : authority.certificate;
    peer.certificate = user.certificate;
    peer.key = user.key;
    *kubeconfig = kubeconfig_format(
        arena, arena_format(arena, "%s@%s", options->user, files->context), &peer);
    return true;
}

static int run(struct arena *arena, const struct options *options)
{
    const char *name = NULL;
    const char *text = NULL;
    struct source_files files = {options->folder, NULL, "davit"};
    struct error err;
    if (find_misuse(options)) {
        log_error("%s", find_misuse(options));
        return STATUS_USAGE;
    }
    if (options->folder)
        files.admin = path_resolve(arena, options->folder, SCAFFOLD_KUBECONFIG);
    else if (!cluster_read_name(options->operand, &name))
        return STATUS_USAGE;
    else if (!find_cluster(arena, options, name, &files, &err))
        return command_fail(&err);

    if (options->user ? !make_for_user(arena, options, &files, &text, &err)
                      : !file_read_text(arena, files.admin, &text, &err))
        return command_fail(&err);
    if (texts_has(&options->groups, "system:masters"))
        log_warning("a member of system:masters may do anything, and no role can take that away");
    fputs(text, stdout);
    return STATUS_SUCCESS;
}

const struct command command_kubeconfig = {
    .name = "kubeconfig",
    .group = GROUP_SERVER,
    .summary = "print a kubeconfig, for the admin or for a new user",
    .operand = "[NAME]",
    .takes = TAKES_FOLDERS | TAKES_USER,
    .help =
        "It stands alone, and holds an admin's key. With --user it holds a new key for that\n"
        "user instead, who has no rights until you bind a role.\n"
        "\n"
        "Examples:\n"
        "  davit kubeconfig web > web.kubeconfig\n"
        "  davit kubeconfig --dir /etc/davit --user ann --group dev --days 30 > ann.kubeconfig\n",
    .run = run,
};
