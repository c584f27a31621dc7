#include "launcher/supervisor/changes.h"

#include "admission/plugins/table.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

static struct texts compare_child(struct arena *arena, const struct revision *old,
                                  const struct revision *new, enum role role)
{
    return digest_compare(arena, &old->children[role].digest, &new->children[role].digest);
}

/* A server must not outlive the storage that its caches were filled from. */
unsigned changes_find_outdated(const struct revision *old, const struct revision *new)
{
    AUTO_ARENA struct arena arena = {0};
    unsigned roles = 0;
    for (enum role role = 0; role < ROLE_SPARE; role++)
        if (compare_child(&arena, old, new, role).count > 0 || child_type_of(role)->needs & roles)
            roles |= ROLE_BIT(role);
    return roles;
}

/* Either plan may be NULL, for a child that does not run. */
static void log_version(const struct plan *old, const struct plan *new)
{
    if (old && new &&
        !text_equal(capabilities_version(old->binary), capabilities_version(new->binary)))
        log_info("reload: %s: version %s -> %s", new->program, capabilities_version(old->binary),
                 capabilities_version(new->binary));
}

static size_t log_each(const char *subject, struct texts changes)
{
    FOR_EACH(change, &changes)
        log_info("reload: %s: %s", subject, *change);
    return changes.count;
}

static void log_restrictions(const struct plan *old, const struct plan *new)
{
    for (enum guard_id id = 0; id < GUARD_COUNT; id++)
        if (old->guards->is_on[id] && !new->guards->is_on[id])
            log_warning("reload: turning guard %s off (%s)", guard_of(id)->name,
                        new->guards->entries[id].why);
        else if (!old->guards->is_on[id] && new->guards->is_on[id])
            log_info("reload: turning guard %s on", guard_of(id)->name);
    if (old->enforces_quota && !new->enforces_quota)
        log_warning("reload: turning cluster quota off");
}

bool changes_log(const struct revision *old, const struct revision *new)
{
    AUTO_ARENA struct arena arena = {0};
    log_restrictions(old->plan, new->plan);
    log_version(old->plan, new->plan);
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        log_version(old->plan->companions[kind], new->plan->companions[kind]);
    for (enum role role = 0; role < ROLE_SPARE; role++)
        log_each(child_type_of(role)->name, compare_child(&arena, old, new, role));
    return log_each("hooks", digest_compare(&arena, &old->own_digest, &new->own_digest)) > 0;
}
