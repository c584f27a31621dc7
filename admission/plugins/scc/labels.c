#include "admission/plugins/scc/labels.h"

#include "admission/plugins/scc/ranges.h"
#include "lib/base/json.h"
#include "lib/base/text.h"

#include <stdio.h>

#define OLD_MANAGER "cluster-policy-controller"
#define SYNC_LABEL "security.openshift.io/scc.podSecurityLabelSync"

/* OpenShift's own namespaces, after "openshift-". They cannot opt in. */
static const char platform[] =
    "apiserver apiserver-operator authentication authentication-operator cloud-controller-manager "
    "cloud-controller-manager-operator cloud-credential-operator cloud-network-config-controller "
    "cluster-csi-drivers cluster-machine-approver cluster-node-tuning-operator "
    "cluster-samples-operator cluster-storage-operator cluster-version config config-managed "
    "config-operator console console-operator console-user-settings controller-manager "
    "controller-manager-operator dns dns-operator etcd etcd-operator host-network image-registry "
    "infra ingress ingress-canary ingress-operator insights kni-infra kube-apiserver "
    "kube-apiserver-operator kube-controller-manager kube-controller-manager-operator "
    "kube-scheduler kube-scheduler-operator kube-storage-version-migrator "
    "kube-storage-version-migrator-operator machine-api machine-config-operator marketplace "
    "monitoring multus network-diagnostics network-operator node nutanix-infra oauth-apiserver "
    "openstack-infra operator-lifecycle-manager ovirt-infra sdn service-ca service-ca-operator "
    "user-workload-monitoring vsphere-infra";

static bool is_exempt(const char *name, bool is_forced, bool judges_default)
{
    const char *rest = text_after(name, "openshift-");
    if (rest)
        return !is_forced || text_has_word(platform, rest);
    return (text_equal(name, "default") && !judges_default) || text_equal(name, "openshift") ||
           text_equal(name, "kube-system") || text_equal(name, "kube-public") ||
           text_equal(name, "kube-node-lease");
}

static char *key_of(enum security_mode mode, bool is_version)
{
    return memory_format(POD_SECURITY "%s%s", security_mode_name(mode),
                         is_version ? "-version" : "");
}

/* The server records no owners for an object that has none yet, such as one from OpenShift 3. So a
 * label without an owner is a user's. */
static enum label_owner find_owner(const json_t *metadata, const char *key)
{
    AUTO_FREE char *field = memory_format("f:%s", key);
    enum label_owner owner = OWNER_USER;
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach(json_at(metadata, "managedFields"), index, entry) {
        const char *manager = json_text_at(entry, "manager");
        bool is_syncer = text_equal(manager, LABELS_MANAGER);
        if (!json_object_get(json_at(entry, "fieldsV1.f:metadata.f:labels"), field))
            continue;
        if (!is_syncer && !text_equal(manager, OLD_MANAGER))
            return OWNER_USER;
        if (!is_syncer || !text_equal(json_text_at(entry, "operation"), "Apply"))
            owner = OWNER_OLD_SYNCER;
        else if (owner == OWNER_USER)
            owner = OWNER_SYNCER;
    }
    return owner;
}

static const char *text_in(const json_t *metadata, const char *member, const char *key)
{
    return json_string_value(json_object_get(json_at(metadata, member), key));
}

static struct security_label read_label(const json_t *metadata, enum security_mode mode,
                                        bool is_version)
{
    AUTO_FREE char *key = key_of(mode, is_version);
    const char *value = text_in(metadata, "labels", key);
    struct security_label label = {.owner = value ? find_owner(metadata, key) : OWNER_SYNCER};
    snprintf(label.value, sizeof label.value, "%s", value ? value : "");
    return label;
}

bool labels_may_replace(const struct namespace_labels *namespace,
                        const struct security_label *label)
{
    return label->owner != OWNER_USER || namespace->is_forced;
}

struct namespace_labels labels_read(const json_t *namespace, bool judges_default)
{
    AUTO_ARENA struct arena arena = {0};
    const json_t *metadata = json_at(namespace, "metadata");
    const char *sync = text_in(metadata, "labels", SYNC_LABEL);
    struct id_ranges users =
        id_ranges_parse(&arena, text_in(metadata, "annotations", UID_RANGE_ANNOTATION));
    struct namespace_labels labels = {
        .is_forced = text_equal(sync, "true"),
        .is_marked = text_in(metadata, "labels", LABELS_MARK) != NULL,
        .range_has_root = id_ranges_have(&users, 0),
        .noted = security_level_parse(text_in(metadata, "annotations", LEVEL_ANNOTATION))};
    bool has_any = false;
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        labels.levels[mode] = read_label(metadata, mode, false);
        labels.versions[mode] = read_label(metadata, mode, true);
        has_any = has_any || labels_may_replace(&labels, &labels.levels[mode]) ||
                  labels_may_replace(&labels, &labels.versions[mode]);
    }
    labels.is_synced = has_any && !text_equal(sync, "false") &&
                       !json_at(metadata, "deletionTimestamp") &&
                       !is_exempt(json_text_at(metadata, "name"), labels.is_forced, judges_default);
    return labels;
}

/* Older releases of OpenShift's controller write no annotation. */
bool labels_disagree(const struct namespace_labels *namespace, enum security_level granted)
{
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        const struct security_label *label = &namespace->levels[mode];
        if (*label->value && label->owner != OWNER_USER &&
            security_level_parse(label->value) != granted)
            return true;
    }
    return namespace->noted != SECURITY_INVALID && namespace->noted != granted;
}

struct draft {
    const struct namespace_labels *namespace;
    bool distrusts; /* what is there may be from another config */
    json_t *labels;
    bool is_change;
};

struct choice {
    const char *openshifts; /* what OpenShift's controller writes */
    const char *configs;    /* what holds without the label */
    bool is_too_strict;     /* the first, beside the second */
};

static void decide(struct draft *draft, const char *key, const struct security_label *label,
                   struct choice choice)
{
    const char *wanted = NULL;
    if (!labels_may_replace(draft->namespace, label))
        return;
    if (!choice.is_too_strict || (text_equal(label->value, choice.openshifts) && !draft->distrusts))
        wanted = choice.openshifts;
    else if (label->owner != OWNER_SYNCER)
        wanted = choice.configs; /* a change makes it davit's, and the next apply removes it */
    if (wanted)
        json_object_set_new(draft->labels, key, json_string(wanted));
    draft->is_change = draft->is_change || !text_equal(label->value, wanted ? wanted : "");
}

json_t *labels_make(const struct namespace_labels *namespace, enum security_level granted,
                    const struct security_defaults *defaults, bool may_be_outdated)
{
    if (!namespace->is_synced)
        return NULL;
    json_auto_t *labels = json_pack("{s:s}", LABELS_MARK, "true");
    const char *level = security_level_name(granted);
    struct draft draft = {namespace, may_be_outdated && namespace->is_marked, labels,
                          .is_change = namespace->noted != granted};
    for (enum security_mode mode = 0; mode < MODE_COUNT; mode++) {
        AUTO_FREE char *level_key = key_of(mode, false);
        AUTO_FREE char *version_key = key_of(mode, true);
        const char *version = defaults->versions[mode];
        bool is_too_strict = granted < defaults->levels[mode];
        decide(&draft, level_key, &namespace->levels[mode],
               (struct choice){level, security_level_name(defaults->levels[mode]), is_too_strict});
        decide(&draft, version_key, &namespace->versions[mode],
               (struct choice){SECURITY_LATEST, version,
                               is_too_strict || !text_equal(version, SECURITY_LATEST)});
    }
    if (!draft.is_change)
        return NULL;
    return json_pack("{s:O, s:{s:s}}", "labels", labels, "annotations", LEVEL_ANNOTATION, level);
}
