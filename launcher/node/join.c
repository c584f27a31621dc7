#include "launcher/node/join.h"

#include "launcher/node/kubelet.yaml.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pki.h"

enum {
    ID_LENGTH = 6,
    SECRET_LENGTH = 16,
};

bool join_make_token(struct arena *arena, time_t until, struct join_token *token, struct error *err)
{
    /* Kubernetes allows a-z and 0-9. With 32 of those, each is as likely as the others. */
    static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz234567";
    unsigned char bytes[ID_LENGTH + SECRET_LENGTH];
    char text[sizeof bytes];
    if (!pki_make_random(bytes, sizeof bytes, err))
        return false;
    for (size_t i = 0; i < sizeof bytes; i++)
        text[i] = alphabet[bytes[i] % (sizeof alphabet - 1)];
    *token = (struct join_token){arena_slice(arena, text, ID_LENGTH),
                                 arena_slice(arena, text + ID_LENGTH, SECRET_LENGTH), until};
    return true;
}

json_t *join_make_secret(const struct join_token *token, const char *node)
{
    json_t *metadata = json_pack("{s:s+, s:{s:s}}", "name", JOIN_TOKEN_PREFIX, token->id, "labels",
                                 NODE_RECORD_LABEL, node);
    json_t *data =
        json_pack("{s:s, s:s, s:s, s:s, s:s}", "token-id", token->id, "token-secret", token->secret,
                  "expiration", clock_date(token->until).text, "usage-bootstrap-authentication",
                  "true", "auth-extra-groups", NODE_TOKEN_GROUP);
    return json_pack("{s:o, s:s, s:o}", "metadata", metadata, "type",
                     "bootstrap.kubernetes.io/token", "stringData", data);
}

/* A kubelet uses its token only if it has no certificate. So each token has a folder of keys of its
 * own, and a node that gets new files after a rotation asks the new signer at once. */
static const char *format_unit(struct arena *arena, const struct node_record *record)
{
    const char *keys = arena_format(arena, "/var/lib/kubelet/pki/%s", record->token_id);
    return arena_format(arena,
                        "[Unit]\n"
                        "Description=The kubelet of node %s\n"
                        "Wants=network-online.target\n"
                        "After=network-online.target containerd.service crio.service\n"
                        "\n"
                        "[Service]\n"
                        "EnvironmentFile=-/etc/default/kubelet\n"
                        "ExecStart=kubelet --config=" JOIN_FOLDER "/kubelet.yaml \\\n"
                        "    --bootstrap-kubeconfig=" JOIN_FOLDER "/bootstrap.kubeconfig \\\n"
                        "    --cert-dir=%s --kubeconfig=%s/kubeconfig \\\n"
                        "    --hostname-override=%s --node-ip=%s $KUBELET_EXTRA_ARGS\n"
                        "Restart=always\n"
                        "RestartSec=5s\n"
                        "\n"
                        "[Install]\n"
                        "WantedBy=multi-user.target\n",
                        record->name, keys, keys, record->name,
                        texts_join(arena, &record->addresses, ","));
}

bool join_write_files(const char *folder, const struct node_record *record,
                      const struct join_token *token, const struct http_peer *server,
                      struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct http_peer peer = {.url = server->url,
                             .authority = server->authority,
                             .token = arena_format(&arena, "%s.%s", token->id, token->secret)};
    const char *const files[][2] = {
        {"bootstrap.kubeconfig", kubeconfig_format(&arena, "davit", &peer)},
        {"ca.crt", server->authority},
        {"kubelet.yaml", kubelet_yaml},
        {"kubelet.service", format_unit(&arena, record)},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (!file_create(path_resolve(&arena, folder, files[i][0]), files[i][1], 0600, err))
            return false;
    return true;
}
