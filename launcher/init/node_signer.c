#include "launcher/init/node_signer.h"

#include "launcher/init/renewal.h"
#include "launcher/init/rotation.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

static bool demote_kubelet_client(struct arena *arena, struct change_set *set, struct error *err)
{
    const char *old = NULL;
    struct identity authority;
    struct identity new;
    struct certificate_request request = {.common_name = SCAFFOLD_KUBELET_USER,
                                          .uses = USE_CLIENT,
                                          .days = SCAFFOLD_LEAF_DAYS,
                                          .issuer = &authority};
    if (!change_set_read(set, SCAFFOLD_KUBELET_CLIENT ".crt", &old, err))
        return false;
    if (!pem_has_organization(old, "system:masters"))
        return true;
    if (renewal_is_foreign(arena, set, SCAFFOLD_AUTHORITY)) {
        log_warning("%s is an administrator's; have your authority issue one for the "
                    "user " SCAFFOLD_KUBELET_USER " with no group",
                    change_set_path(set, SCAFFOLD_KUBELET_CLIENT ".crt"));
        return true;
    }
    if (!renewal_read_authority(arena, set, SCAFFOLD_AUTHORITY, &authority, err) ||
        !pki_issue(arena, &request, &new, err))
        return false;
    change_set_put(set, SCAFFOLD_KUBELET_CLIENT ".key", new.key);
    change_set_put(set, SCAFFOLD_KUBELET_CLIENT ".crt", new.certificate);
    return true;
}

/* The service can read each new file if it can read the like of it. */
static bool add_signer(struct arena *arena, struct change_set *set, struct error *err)
{
    enum rotation_stage stage = ROTATION_NEVER_BEGUN;
    const char *trusted = NULL;
    struct identity signer;
    if (!rotation_read_stage(set, &stage, err))
        return false;
    if (stage == ROTATION_BEGUN)
        return error_set(err, "the authorities are being replaced; run `davit init "
                              "--rotate-authorities finish` first");
    if (!change_set_read(set,
                         change_set_has(set, SCAFFOLD_CLIENT_AUTHORITIES)
                             ? SCAFFOLD_CLIENT_AUTHORITIES
                             : SCAFFOLD_AUTHORITY ".crt",
                         &trusted, err) ||
        !scaffold_make_authority(arena, SCAFFOLD_NODE_SIGNER, &signer, err) ||
        !change_set_reserve(set, SCAFFOLD_NODE_SIGNER ".key", SCAFFOLD_TOKENS ".key", err) ||
        !change_set_reserve(set, SCAFFOLD_NODE_SIGNER ".crt", SCAFFOLD_AUTHORITY ".crt", err) ||
        !change_set_reserve(set, SCAFFOLD_CLIENT_AUTHORITIES, SCAFFOLD_AUTHORITY ".crt", err))
        return false;
    change_set_put(set, SCAFFOLD_NODE_SIGNER ".key", signer.key);
    change_set_put(set, SCAFFOLD_NODE_SIGNER ".crt", signer.certificate);
    change_set_put(set, SCAFFOLD_CLIENT_AUTHORITIES,
                   arena_format(arena, "%s%s%s", trusted, text_ends(trusted, "\n") ? "" : "\n",
                                signer.certificate));
    return true;
}

bool node_signer_add(struct arena *arena, struct change_set *set, struct error *err)
{
    return demote_kubelet_client(arena, set, err) &&
           (change_set_has(set, SCAFFOLD_NODE_SIGNER ".crt") || add_signer(arena, set, err));
}
