#include "launcher/init/scaffold.h"

#include "launcher/init/config_text.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/address.h"
#include "lib/net/pki.h"

#include <time.h>

#define LOOPBACK_NAMES "localhost 127.0.0.1 ::1"
#define SERVICE_NAMES                                                                              \
    "172.30.0.1 kubernetes kubernetes.default kubernetes.default.svc "                             \
    "kubernetes.default.svc.cluster.local"

enum {
    AUTHORITY_DAYS = 3 * SCAFFOLD_LEAF_DAYS /* or there would be no use in renewing the rest */
};

/* Three authorities, so that a certificate for the API opens neither etcd nor the right to speak
 * for other users. */
enum part {
    CLUSTER_CA,
    ETCD_CA,
    PROXY_CA,
    SERVER,
    KUBELET_CLIENT,
    ADMIN,
    ETCD_SERVER,
    ETCD_CLIENT,
    PROXY_CLIENT,
    PART_COUNT,
};

static const struct {
    const char *file; /* NULL if it only goes in the kubeconfig */
    const char *common_name;
    const char *organization;
    const char *hosts;
    unsigned uses;
    enum part issuer;
} parts[PART_COUNT] = {
    [CLUSTER_CA] = {"ca", "davit-ca", NULL, NULL, USE_AUTHORITY, CLUSTER_CA},
    [ETCD_CA] = {"etcd-ca", "davit-etcd-ca", NULL, NULL, USE_AUTHORITY, ETCD_CA},
    [PROXY_CA] = {"proxy-ca", "davit-proxy-ca", NULL, NULL, USE_AUTHORITY, PROXY_CA},
    [SERVER] = {"server", "kube-apiserver", NULL, LOOPBACK_NAMES " " SERVICE_NAMES, USE_SERVER,
                CLUSTER_CA},
    [KUBELET_CLIENT] = {"kubelet-client", SCAFFOLD_KUBELET_USER, NULL, NULL, USE_CLIENT,
                        CLUSTER_CA},
    [ADMIN] = {NULL, "system:admin", "system:masters", NULL, USE_CLIENT, CLUSTER_CA},
    /* etcd dials itself and its peers with this one, so it is a client's too. */
    [ETCD_SERVER] = {"etcd-server", "etcd", NULL, LOOPBACK_NAMES, USE_SERVER | USE_CLIENT, ETCD_CA},
    [ETCD_CLIENT] = {"etcd-client", "kube-apiserver", NULL, NULL, USE_CLIENT, ETCD_CA},
    [PROXY_CLIENT] = {"proxy-client", "aggregator", NULL, NULL, USE_CLIENT, PROXY_CA},
};

static void add_key_files(struct arena *arena, struct scaffold *scaffold, const char *name,
                          const char *public_suffix, struct identity identity)
{
    LIST_APPEND(
        arena, scaffold,
        {arena_format(arena, "pki/%s.%s", name, public_suffix), identity.certificate, false});
    LIST_APPEND(arena, scaffold, {arena_format(arena, "pki/%s.key", name), identity.key, true});
}

static bool make_pki(struct arena *arena, const struct texts *hosts, struct identity *identities,
                     struct scaffold *scaffold, struct error *err)
{
    for (enum part part = 0; part < PART_COUNT; part++) {
        struct certificate_request request = {
            .common_name = parts[part].common_name,
            .organizations = texts_of(arena, parts[part].organization),
            .hosts = texts_split(arena, parts[part].hosts, " "),
            .uses = parts[part].uses,
            .days = parts[part].uses & USE_AUTHORITY ? AUTHORITY_DAYS : SCAFFOLD_LEAF_DAYS,
            .issuer = parts[part].issuer == part ? NULL : &identities[parts[part].issuer],
        };
        for (size_t i = 0; part == SERVER && i < hosts->count; i++)
            texts_add_once(arena, &request.hosts, hosts->items[i]);
        if (!pki_issue(arena, &request, &identities[part], err))
            return false;
        if (parts[part].file)
            add_key_files(arena, scaffold, parts[part].file, "crt", identities[part]);
    }
    struct identity tokens;
    if (!pki_make_key(arena, &tokens.key, &tokens.certificate, err))
        return false;
    add_key_files(arena, scaffold, "service-accounts", "pub", tokens);
    return true;
}

/* It is a root of its own, so that what trusts the cluster's authority does not trust it too. */
static bool add_node_signer(struct arena *arena, const char *cluster_authority,
                            struct scaffold *scaffold, struct error *err)
{
    struct identity signer;
    if (!scaffold_make_authority(arena, SCAFFOLD_NODE_SIGNER, &signer, err))
        return false;
    add_key_files(arena, scaffold, text_after(SCAFFOLD_NODE_SIGNER, "pki/"), "crt", signer);
    LIST_APPEND(arena, scaffold,
                {SCAFFOLD_CLIENT_AUTHORITIES,
                 arena_format(arena, "%s%s", cluster_authority, signer.certificate), false});
    return true;
}

/* An EncryptionConfiguration with a new key. */
static bool make_encryption(struct arena *arena, const char **text, struct error *err)
{
    unsigned char key[32];
    if (!pki_make_random(key, sizeof key, err))
        return false;
    *text = arena_format(arena,
                         "apiVersion: apiserver.config.k8s.io/v1\n"
                         "kind: EncryptionConfiguration\n"
                         "resources:\n"
                         "- resources: [secrets]\n"
                         "  providers:\n"
                         "  - secretbox:\n"
                         "      keys: [{name: key1, secret: \"%s\"}]\n"
                         "  - identity: {}\n",
                         base64_encode(arena, key, sizeof key));
    return true;
}

bool scaffold_make(struct arena *arena, const struct scaffold_request *request,
                   struct scaffold *scaffold, struct error *err)
{
    const struct texts *hosts = &request->hosts;
    struct identity identities[PART_COUNT];
    struct scaffold files = {0};
    if (!make_pki(arena, hosts, identities, &files, err) ||
        (request->has_workers &&
         !add_node_signer(arena, identities[CLUSTER_CA].certificate, &files, err)))
        return false;
    const char *encryption = NULL;
    if (request->production_folder && !make_encryption(arena, &encryption, err))
        return false;
    if (encryption)
        LIST_APPEND(arena, &files, {SCAFFOLD_ENCRYPTION_FILE, encryption, true});
    struct address address = {hosts->count ? hosts->items[0] : "127.0.0.1",
                              request->ports[SCAFFOLD_API_PORT]};
    struct http_peer admin = {
        .url = arena_format(arena, "https://%s", address_format(arena, address)),
        .authority = identities[CLUSTER_CA].certificate,
        .certificate = identities[ADMIN].certificate,
        .key = identities[ADMIN].key,
    };
    LIST_APPEND(arena, &files,
                {SCAFFOLD_KUBECONFIG, kubeconfig_format(arena, SCAFFOLD_CONTEXT, &admin), true});
    LIST_APPEND(arena, &files, {SCAFFOLD_FORMAT_FILE, SCAFFOLD_FORMAT, false});
    LIST_APPEND(
        arena, &files,
        {SCAFFOLD_TIME_FILE, arena_format(arena, "%jd\n", (intmax_t)clock_wall_ms()), false});
    LIST_APPEND(arena, &files,
                {SCAFFOLD_CONFIG, config_text_make(arena, request, admin.url), false});
    *scaffold = files;
    return true;
}

struct scaffold_leaves scaffold_list_leaves(struct arena *arena)
{
    struct scaffold_leaves leaves = {0};
    for (enum part part = 0; part < PART_COUNT; part++) {
        const char *file = parts[part].file;
        if (parts[part].issuer != part)
            LIST_APPEND(arena, &leaves,
                        {file ? arena_format(arena, "pki/%s.crt", file) : SCAFFOLD_KUBECONFIG,
                         arena_format(arena, "pki/%s", parts[parts[part].issuer].file),
                         file ? arena_format(arena, "pki/%s.key", file) : NULL, part == SERVER});
    }
    return leaves;
}

struct texts scaffold_list_authorities(struct arena *arena)
{
    struct texts stems = {0};
    for (enum part part = 0; part < PART_COUNT; part++)
        if (parts[part].issuer == part)
            texts_add(arena, &stems, arena_format(arena, "pki/%s", parts[part].file));
    return stems;
}

bool scaffold_make_authority(struct arena *arena, const char *stem, struct identity *authority,
                             struct error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct certificate_request request = {
        .common_name = arena_format(arena, "davit-%s@%jd.%06ld", text_after(stem, "pki/"),
                                    (intmax_t)now.tv_sec, now.tv_nsec / 1000),
        .uses = USE_AUTHORITY,
        .days = AUTHORITY_DAYS};
    return pki_issue(arena, &request, authority, err);
}
