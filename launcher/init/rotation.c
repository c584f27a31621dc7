#include "launcher/init/rotation.h"

#include "launcher/init/renewal.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

#include <string.h>

/* One of these two lines. After the first comes the PEM of all that is to be retired. */
#define RECORD "pki/.rotation"
#define BEGUN "1 begun\n"
#define FINISHED "1 finished\n"

bool rotation_read_stage(const struct change_set *set, enum rotation_stage *stage,
                         struct error *err)
{
    const char *text = NULL;
    *stage = ROTATION_NEVER_BEGUN;
    if (!file_is_regular(change_set_path(set, RECORD)))
        return true;
    if (!change_set_read(set, RECORD, &text, err))
        return false;
    *stage = text_after(text, BEGUN) ? ROTATION_BEGUN : ROTATION_FINISHED;
    return *stage == ROTATION_BEGUN || text_equal(text, FINISHED) ||
           error_set(err,
                     "%s has a format that this davit does not know; use the davit that made it",
                     change_set_path(set, RECORD));
}

/* A folder of an earlier release, like a test cluster's, has no signer for nodes. */
static struct texts list_authorities(struct arena *arena, const struct change_set *set)
{
    struct texts stems = scaffold_list_authorities(arena);
    if (change_set_has(set, SCAFFOLD_NODE_SIGNER ".crt"))
        texts_add(arena, &stems, SCAFFOLD_NODE_SIGNER);
    return stems;
}

static struct texts list_own_authorities(struct arena *arena, const struct change_set *set)
{
    struct texts all = list_authorities(arena, set);
    struct texts own = {0};
    FOR_EACH(stem, &all)
        if (!renewal_is_foreign(arena, set, *stem))
            texts_add(arena, &own, *stem);
    return own;
}

static bool trust_for_clients(struct arena *arena, struct change_set *set, const char *stem,
                              const char *certificate, struct error *err)
{
    const char *trusted = NULL;
    if ((!text_equal(stem, SCAFFOLD_AUTHORITY) && !text_equal(stem, SCAFFOLD_NODE_SIGNER)) ||
        !change_set_has(set, SCAFFOLD_CLIENT_AUTHORITIES))
        return true;
    if (!change_set_read(set, SCAFFOLD_CLIENT_AUTHORITIES, &trusted, err))
        return false;
    change_set_put(set, SCAFFOLD_CLIENT_AUTHORITIES,
                   arena_format(arena, "%s%s", certificate, trusted));
    return true;
}

static bool add_authority(struct arena *arena, struct change_set *set, const char *stem,
                          struct texts *retired, struct error *err)
{
    const char *name = arena_format(arena, "%s.crt", stem);
    const char *old = NULL;
    struct identity new;
    if (!change_set_read(set, name, &old, err) || !scaffold_make_authority(arena, stem, &new, err))
        return false;
    struct texts blocks = pem_split(arena, old);
    if (blocks.count == 0)
        return error_set(err, "%s holds no certificate; restore it", change_set_path(set, name));
    texts_add(arena, retired, blocks.items[0]);
    change_set_put(set, name, arena_format(arena, "%s%s", new.certificate, old));
    change_set_put(set, arena_format(arena, "%s.key", stem), new.key);
    return trust_for_clients(arena, set, stem, new.certificate, err);
}

bool rotation_has_keys(struct arena *arena, const struct change_set *set)
{
    struct texts stems = list_own_authorities(arena, set);
    FOR_EACH(stem, &stems)
        if (!file_is_regular(change_set_path(set, arena_format(arena, "%s.key", *stem))))
            return false;
    return true;
}

bool rotation_add_begin(struct arena *arena, struct change_set *set, struct error *err)
{
    struct texts stems = list_own_authorities(arena, set);
    struct scaffold_leaves leaves = scaffold_list_leaves(arena);
    struct texts retired = {0};
    const char *verifiers = NULL;
    const char *earlier = NULL;
    if (change_set_read(set, RECORD, &earlier, err) && text_after(earlier, BEGUN))
        texts_add(arena, &retired, text_after(earlier, BEGUN));
    struct texts all = list_authorities(arena, set);
    FOR_EACH(stem, &all)
        if (!texts_has(&stems, *stem))
            log_warning("not replaced: davit did not make %s.crt", change_set_path(set, *stem));
    FOR_EACH(stem, &stems)
        if (!add_authority(arena, set, *stem, &retired, err))
            return false;
    if (!change_set_read(set, SCAFFOLD_TOKENS ".pub", &verifiers, err) ||
        !renewal_add_token_key(arena, set, err))
        return false;
    texts_add(arena, &retired, verifiers);
    struct renewal renewal = {.rekeys = true, .retired = texts_join(arena, &retired, "\n")};
    FOR_EACH(leaf, &leaves)
        if (!leaf->key_file && !renewal_add_leaf(arena, set, leaf, &renewal, err))
            return false;
    change_set_put(set, RECORD, arena_format(arena, BEGUN "%s", renewal.retired));
    return true;
}

/* Also takes out what a retired authority has signed, such as a later copy of itself. */
static bool retire(struct arena *arena, struct change_set *set, const char *name,
                   const char *retired, struct error *err)
{
    const char *text = NULL;
    if (!change_set_read(set, name, &text, err))
        return false;
    struct texts blocks = pem_split(arena, text);
    struct texts gone = pem_split(arena, retired);
    struct texts kept = {0};
    FOR_EACH(block, &blocks) {
        bool is_retired = false;
        FOR_EACH(old, &gone)
            is_retired = is_retired || text_equal(*block, *old) || pem_is_signed_by(*block, *old);
        if (!is_retired)
            texts_add(arena, &kept, *block);
    }
    if (kept.count == 0)
        return error_set(err, "%s has lost what `begin` added to it; restore it",
                         change_set_path(set, name));
    change_set_put(set, name, texts_join(arena, &kept, ""));
    return true;
}

static bool retire_authorities(struct arena *arena, struct change_set *set, const char *retired,
                               struct error *err)
{
    struct texts stems = list_own_authorities(arena, set);
    FOR_EACH(stem, &stems)
        if (!retire(arena, set, arena_format(arena, "%s.crt", *stem), retired, err))
            return false;
    return !change_set_has(set, SCAFFOLD_CLIENT_AUTHORITIES) ||
           retire(arena, set, SCAFFOLD_CLIENT_AUTHORITIES, retired, err);
}

bool rotation_add_finish(struct arena *arena, struct change_set *set, struct error *err)
{
    struct scaffold_leaves leaves = scaffold_list_leaves(arena);
    const char *retired = NULL;
    if (!change_set_read(set, RECORD, &retired, err) ||
        !retire_authorities(arena, set, retired, err))
        return false;
    /* The admin's key is new already, and may have been handed out. */
    FOR_EACH(leaf, &leaves)
        if (!renewal_add_leaf(arena, set, leaf,
                              &(struct renewal){.rekeys = leaf->key_file, .retired = retired}, err))
            return false;
    /* Again, so that a running server loses its trust only after it has its new certificates. */
    if (!retire_authorities(arena, set, retired, err) ||
        !retire(arena, set, SCAFFOLD_TOKENS ".pub", retired, err))
        return false;
    change_set_put(set, RECORD, FINISHED);
    return true;
}
