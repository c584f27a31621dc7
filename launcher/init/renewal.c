#include "launcher/init/renewal.h"

#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"

#include <string.h>

bool renewal_read_authority(struct arena *arena, const struct change_set *set, const char *stem,
                            struct identity *authority, struct error *err)
{
    const char *path = change_set_path(set, stem);
    struct validity valid;
    if (!change_set_read(set, arena_format(arena, "%s.crt", stem), &authority->certificate, err) ||
        !change_set_read(set, arena_format(arena, "%s.key", stem), &authority->key, err))
        return error_set(err, "%s; nothing can be signed without it", err->text);
    if (!pem_read_validity(authority->certificate, false, time(NULL), &valid, err))
        return error_prefix(err, "%s.crt", path);
    if (!pem_key_matches(authority->certificate, authority->key))
        return error_set(err, "%s.key is not the key of %s.crt; restore it", path, path);
    return !pem_ends_soon(valid, time(NULL)) ||
           error_set(err,
                     "%s.crt itself ends on %s; replace it with `davit init --rotate-authorities`",
                     path, clock_date(valid.until).text);
}

/* An external etcd may be another folder's. Only its client's files are then brought here, and the
 * certificate for an embedded one is left over. It reads the disk, as the set may be half made. */
static bool is_another_davits(struct arena *arena, const struct change_set *set, const char *stem)
{
    const char *authority = NULL;
    const char *leftover = NULL;
    struct error err;
    return text_equal(stem, "pki/etcd-ca") &&
           file_read_text(arena, change_set_path(set, "pki/etcd-ca.crt"), &authority, &err) &&
           file_read_text(arena, change_set_path(set, "pki/etcd-server.crt"), &leftover, &err) &&
           pem_is_foreign_to(leftover, authority);
}

bool renewal_is_foreign(struct arena *arena, const struct change_set *set, const char *stem)
{
    const char *text = NULL;
    struct error err;
    const char *name = change_set_read(set, arena_format(arena, "%s.crt", stem), &text, &err)
                           ? pem_common_name(arena, text)
                           : NULL;
    const char *rest = text_after(text_after(name, "davit-"), text_after(stem, "pki/"));
    if (!text || pem_split(arena, text).count == 0)
        return false;
    return (!text_equal(rest, "") && !text_after(rest, "@")) || is_another_davits(arena, set, stem);
}

static const char *replace_part(struct arena *arena, const char *text, const char *old,
                                const char *new)
{
    const char *place = strstr(text, old);
    return place ? arena_format(arena, "%.*s%s%s", (int)(place - text), text, new,
                                place + strlen(old))
                 : text;
}

/* How PEM stands in the leaf's file, whose other bytes are all kept. */
static const char *as_stored(struct arena *arena, const struct scaffold_leaf *leaf, const char *pem)
{
    return leaf->key_file ? pem : base64_encode_text(arena, pem);
}

static bool read_leaf(struct arena *arena, const struct change_set *set,
                      const struct scaffold_leaf *leaf, const char **text,
                      struct identity *identity, struct error *err)
{
    const char *path = change_set_path(set, leaf->file);
    struct http_peer user = {0};
    if (!change_set_read(set, leaf->file, text, err) ||
        (!leaf->key_file && !kubeconfig_read_user(arena, path, SCAFFOLD_CONTEXT, &user, err) &&
         !kubeconfig_read_credential(arena, path, &user, err)))
        return false;
    struct texts blocks = pem_split(arena, *text);
    *identity = (struct identity){
        leaf->key_file && blocks.count > 0 ? blocks.items[0] : user.certificate, user.key};
    return (identity->certificate && strstr(*text, as_stored(arena, leaf, identity->certificate)) &&
            (leaf->key_file || strstr(*text, as_stored(arena, leaf, identity->key)))) ||
           error_set(err, "%s does not hold the certificate that init put there", path);
}

static bool check_own_key(const struct change_set *set, const struct scaffold_leaf *leaf,
                          const char *certificate, struct error *err)
{
    const char *key = NULL;
    if (!change_set_read(set, leaf->key_file, &key, err))
        return error_set(err, "%s; restore it, or add --rekey for a new one", err->text);
    return pem_key_matches(certificate, key) ||
           error_set(err, "%s is not the key of %s; restore it, or add --rekey for a new one",
                     change_set_path(set, leaf->key_file), leaf->file);
}

/* A re-signed authority has the same key as the one that it stands for. */
static bool is_under(struct arena *arena, const char *certificate, const char *authorities)
{
    struct texts blocks = pem_split(arena, authorities ? authorities : "");
    FOR_EACH(block, &blocks)
        if (pem_is_signed_by(certificate, *block))
            return true;
    return false;
}

/* The folder's authorities as they are now take the place of its earlier ones. Any other that the
 * user has put there stays. */
static const char *renew_trust(struct arena *arena, const char *path, const char *text,
                               const char *current, const char *retired)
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
        struct texts kept = texts_of(arena, current);
        FOR_EACH(block, &blocks)
            if (!is_under(arena, *block, current) && !is_under(arena, *block, retired))
                texts_add(arena, &kept, *block);
        if (kept.count <= blocks.count)
            text = replace_part(arena, text, stored,
                                base64_encode_text(arena, texts_join(arena, &kept, "")));
    }
    return text;
}

/* Without those that the user has added to the file for clients. */
static const char *list_own(struct arena *arena, const char *authorities, const char *retired)
{
    struct texts blocks = pem_split(arena, authorities);
    struct texts own = {0};
    FOR_EACH(block, &blocks)
        if (block == blocks.items || is_under(arena, *block, retired))
            texts_add(arena, &own, *block);
    return texts_join(arena, &own, "");
}

bool renewal_add_leaf(struct arena *arena, struct change_set *set, const struct scaffold_leaf *leaf,
                      const struct renewal *renewal, struct error *err)
{
    const char *path = change_set_path(set, leaf->file);
    struct identity authority;
    struct identity old;
    struct identity new;
    const char *text = NULL;
    if (renewal_is_foreign(arena, set, leaf->authority)) {
        log_warning("not renewed: %s, as davit did not make %s.crt", path, leaf->authority);
        return true;
    }
    if (!renewal_read_authority(arena, set, leaf->authority, &authority, err))
        return false;
    if (!read_leaf(arena, set, leaf, &text, &old, err)) {
        log_warning("not renewed: %s%s", err->text,
                    leaf->key_file ? ""
                                   : "; for a new one, run `davit kubeconfig --dir DIR --user "
                                     "system:admin --group system:masters`");
        return true;
    }
    if (!pem_is_signed_by(old.certificate, authority.certificate) &&
        !is_under(arena, old.certificate, renewal->retired)) {
        log_warning("not renewed: %s was not issued by %s.crt", path, leaf->authority);
        return true;
    }
    struct certificate_request request = {.days = SCAFFOLD_LEAF_DAYS, .issuer = &authority};
    if (leaf->takes_hosts)
        request.hosts = renewal->hosts;
    if (leaf->key_file && !renewal->rekeys && !check_own_key(set, leaf, old.certificate, err))
        return false;
    if (!pki_renew(arena, old.certificate, &request, renewal->rekeys, &new, err))
        return error_prefix(err, "%s", path);
    text = replace_part(arena, text, as_stored(arena, leaf, old.certificate),
                        as_stored(arena, leaf, new.certificate));
    if (leaf->key_file && new.key)
        change_set_put(set, leaf->key_file, new.key);
    if (!leaf->key_file && new.key)
        text = replace_part(arena, text, as_stored(arena, leaf, old.key),
                            as_stored(arena, leaf, new.key));
    if (!leaf->key_file)
        text =
            renew_trust(arena, path, text, list_own(arena, authority.certificate, renewal->retired),
                        renewal->retired);
    change_set_put(set, leaf->file, text);
    return true;
}

bool renewal_add_token_key(struct arena *arena, struct change_set *set, struct error *err)
{
    const char *earlier = NULL;
    struct identity tokens;
    if (!change_set_read(set, SCAFFOLD_TOKENS ".pub", &earlier, err) ||
        !pki_make_key(arena, &tokens.key, &tokens.certificate, err))
        return false;
    change_set_put(set, SCAFFOLD_TOKENS ".pub",
                   arena_format(arena, "%s%s", tokens.certificate, earlier));
    change_set_put(set, SCAFFOLD_TOKENS ".key", tokens.key);
    return true;
}

bool renewal_add_all(struct arena *arena, struct change_set *set, const struct renewal *renewal,
                     struct error *err)
{
    struct scaffold_leaves leaves = scaffold_list_leaves(arena);
    FOR_EACH(leaf, &leaves)
        if (!renewal_add_leaf(arena, set, leaf, renewal, err))
            return false;
    return !renewal->rekeys || renewal_add_token_key(arena, set, err);
}
