#include "launcher/init/user.h"

#include "flags/config.h"
#include "launcher/init/renewal.h"
#include "lib/base/file.h"
#include "lib/kube/kubeconfig.h"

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

bool user_make_kubeconfig(struct arena *arena, const char *folder,
                          const struct user_request *request, const char **kubeconfig,
                          struct error *err)
{
    AUTO_CHANGE_SET struct change_set *set = NULL;
    struct identity authority;
    struct identity user;
    struct http_peer peer = {0};
    struct certificate_request certificate = {.common_name = request->name,
                                              .organizations = request->groups,
                                              .uses = USE_CLIENT,
                                              .days = request->days,
                                              .issuer = &authority};
    if (!change_set_open(arena, folder, &set, err) ||
        !find_server(arena, set, request->like, &peer, err) ||
        !renewal_read_authority(arena, set, SCAFFOLD_AUTHORITY, &authority, err) ||
        !pki_issue(arena, &certificate, &user, err))
        return false;
    peer.authority = peer.authority ? peer.authority : authority.certificate;
    peer.certificate = user.certificate;
    peer.key = user.key;
    *kubeconfig = kubeconfig_format(arena, request->context, &peer);
    return true;
}
