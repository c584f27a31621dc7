#include "launcher/init/renewal.h"

#include "launcher/init/scaffold.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"
#include "lib/net/pki.h"

#include <string.h>

static bool read_authority(struct arena *arena, const char *stem, struct identity *authority,
                           struct error *err)
{
    const char *path = arena_format(arena, "%s.crt", stem);
    struct validity valid;
    if (!file_read_text(arena, path, &authority->certificate, err) ||
        !file_read_text(arena, arena_format(arena, "%s.key", stem), &authority->key, err))
        return error_set(err, "%s; nothing can be signed without it", err->text);
    if (!pem_read_validity(authority->certificate, false, time(NULL), &valid, err))
        return error_prefix(err, "%s", path);
    if (!pem_key_matches(authority->certificate, authority->key))
        return error_set(err, "%s.key is not the key of %s; restore it", stem, path);
    return !pem_ends_soon(valid, time(NULL)) ||
           error_set(
               err,
               "%s itself ends on %s; make a new folder with `davit init`, and move etcd/ there",
               path, clock_date(valid.until).text);
}

/* How the certificate stands in its file, whose other bytes are all kept. */
static const char *as_stored(struct arena *arena, const struct scaffold_leaf *leaf, const char *pem)
{
    return leaf->is_kubeconfig ? base64_encode_text(arena, pem) : pem;
}

static bool read_leaf(struct arena *arena, const char *path, const struct scaffold_leaf *leaf,
                      const char **text, const char **pem, struct error *err)
{
    struct http_peer user = {0};
    if (!file_read_text(arena, path, text, err) ||
        (leaf->is_kubeconfig && !kubeconfig_read_credential(arena, path, &user, err)))
        return false;
    *pem = leaf->is_kubeconfig ? user.certificate : *text;
    const char *end =
        *pem && !leaf->is_kubeconfig ? strstr(*pem, "-----END CERTIFICATE-----\n") : NULL;
    if (end)
        *pem = arena_slice(arena, *pem, (size_t)(strchr(end, '\n') + 1 - *pem));
    return (*pem && strstr(*text, as_stored(arena, leaf, *pem))) ||
           error_set(err, "%s does not hold the certificate that init put there", path);
}

static const char *replace_part(struct arena *arena, const char *text, const char *old,
                                const char *new)
{
    const char *place = strstr(text, old);
    return place ? arena_format(arena, "%.*s%s%s", (int)(place - text), text, new,
                                place + strlen(old))
                 : text;
}

/* Each earlier certificate for the authority's key gives way to the present one. Any other that the
 * user has put there stays. */
static const char *renew_authority(struct arena *arena, const char *path, const char *text,
                                   const struct identity *authority)
{
    struct documents documents;
    const struct node *root = NULL;
    struct error err;
    const struct node *clusters =
        kubeconfig_load(arena, path, &documents, &root, &err) ? node_get(root, "clusters") : NULL;
    for (size_t i = 0; clusters && i < clusters->count; i++) {
        const char *stored = node_text(
            node_get(node_get(clusters->items[i].value, "cluster"), "certificate-authority-data"));
        AUTO_BUFFER struct buffer old = {0};
        if (!text_is_set(stored) || !base64_decode(stored, &old))
            continue;
        struct texts blocks = pem_split(arena, buffer_text(&old));
        bool has_changed = false;
        FOR_EACH(block, &blocks) {
            if (!strstr(authority->certificate, *block) &&
                pem_key_matches(*block, authority->key)) {
                *block = authority->certificate;
                has_changed = true;
            }
        }
        if (has_changed)
            text = replace_part(arena, text, stored,
                                base64_encode_text(arena, texts_join(arena, &blocks, "")));
    }
    return text;
}

/* Leaves `*content` alone if the file is not ours to renew. */
static bool prepare(struct arena *arena, const char *folder, const struct scaffold_leaf *leaf,
                    const struct texts *hosts, const char **content, struct error *err)
{
    const char *path = path_resolve(arena, folder, leaf->file);
    struct identity authority;
    const char *text = NULL;
    const char *pem = NULL;
    const char *renewed = NULL;
    if (!read_authority(arena, path_resolve(arena, folder, leaf->authority), &authority, err))
        return false;
    if (!read_leaf(arena, path, leaf, &text, &pem, err)) {
        log_warning("not renewed: %s", err->text);
        return true;
    }
    if (!pem_is_signed_by(pem, authority.certificate)) {
        log_warning("not renewed: %s was not issued by %s.crt", path, leaf->authority);
        return true;
    }
    struct certificate_request request = {.days = SCAFFOLD_LEAF_DAYS, .issuer = &authority};
    if (leaf->takes_hosts)
        request.hosts = *hosts;
    if (!pki_renew(arena, pem, &request, &renewed, err))
        return error_prefix(err, "%s", path);
    *content =
        replace_part(arena, text, as_stored(arena, leaf, pem), as_stored(arena, leaf, renewed));
    if (leaf->is_kubeconfig)
        *content = renew_authority(arena, path, *content, &authority);
    return true;
}

bool renewal_run(struct arena *arena, const char *folder, const struct texts *hosts,
                 struct texts *renewed, struct error *err)
{
    const char *format = NULL;
    if (!file_read_text(arena, path_resolve(arena, folder, SCAFFOLD_FORMAT_FILE), &format, err))
        return error_set(err, "%s; name a folder that `davit init` made", err->text);
    if (!text_equal(format, SCAFFOLD_FORMAT))
        return error_set(
            err, "%s has a format that this davit does not know; use the davit that made it",
            folder);

    struct scaffold_leaves leaves = scaffold_list_leaves(arena);
    const char **contents = arena_alloc(arena, leaves.count * sizeof *contents);
    for (size_t i = 0; i < leaves.count; i++)
        if (!prepare(arena, folder, &leaves.items[i], hosts, &contents[i], err))
            return false;
    for (size_t i = 0; i < leaves.count; i++) {
        const char *path = path_resolve(arena, folder, leaves.items[i].file);
        if (contents[i] && !file_rewrite(path, contents[i], err))
            return false;
        if (contents[i])
            texts_add(arena, renewed, path);
    }
    return true;
}
