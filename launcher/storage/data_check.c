#include "launcher/storage/data_check.h"

#include "launcher/state/state_folder.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "lib/base/text.h"
#include "patches/etcd_version.h"

struct check {
    struct plan *plan;
    const struct data_settings *settings;
    const char *state_folder;
    struct data_record now;
    struct data_record own;
    struct data_record recalled;
};

/* The option counts once, so that it does not cover a second loss if it is left in place. */
static void refuse_empty_cluster(const struct check *check, struct origin origin, const char *loss,
                                 const char *remedy)
{
    struct plan *plan = check->plan;
    bool has_option = check->settings->is_new_cluster;
    if (has_option && !check->recalled.had_new_cluster)
        return;
    const char *afresh =
        has_option ? arena_format(plan->arena,
                                  "--new-cluster counts only once, and the last run had it too; to "
                                  "start afresh again, remove %s/" DATA_RECORD_FILE,
                                  check->state_folder)
                   : "to start afresh, add --new-cluster";
    /* Its volume may be mounted by the next try. */
    findings_add(&plan->findings, FATE_INVALID, origin, "%s; %s; %s", loss, remedy, afresh)
        ->may_pass = true;
}

/* What shows that an empty folder is not that of a new cluster, or NULL. */
static const char *find_evidence(const struct check *check, const struct backup_survey *backups)
{
    struct arena *arena = check->plan->arena;
    const char *former = check->recalled.place;
    if (text_equal(former, check->now.place))
        return "it had data when davit last ran";
    if (former)
        return arena_format(arena, "this config last ran on %s", former);
    return backups->evidence && backups->evidence_taken * 1000 > data_record_init_ms(check->plan)
               ? arena_format(arena, "there is a backup, %s", backups->evidence)
               : NULL;
}

static void check_empty_folder(const struct check *check, const struct value *folder,
                               const struct backup_survey *backups)
{
    const char *evidence = find_evidence(check, backups);
    if (evidence)
        refuse_empty_cluster(
            check, folder->origin,
            arena_format(check->plan->arena, "THE CLUSTER'S DATA IS GONE: %s is empty, but %s",
                         folder->text, evidence),
            "mount its volume, or bring a backup back with `davit restore FILE -c CONFIG`");
    else if (backups->listing_failure)
        refuse_empty_cluster(check, folder->origin,
                             arena_format(check->plan->arena,
                                          "%s is empty, and the backups, which would show whether "
                                          "data is lost, cannot be read: %s",
                                          folder->text, backups->listing_failure),
                             "make that folder readable");
    else if (backups->is_unread)
        refuse_empty_cluster(check, folder->origin,
                             arena_format(check->plan->arena,
                                          "%s is empty, and --backup-dir, which would show whether "
                                          "data is lost, does not answer",
                                          folder->text),
                             "bring its disk back");
}

static void check_prefix(const struct check *check, const struct texts *served)
{
    struct plan *plan = check->plan;
    const char *prefix = check->now.prefixes.items[0];
    const struct value *flag = plan_value(plan, "etcd-prefix");
    struct origin option = {.path = "--new-cluster"};
    if (served->count > 0 && !texts_has(served, prefix))
        refuse_empty_cluster(
            check, flag ? flag->origin : option,
            arena_format(plan->arena, "this etcd has served a cluster under %s, and none under %s",
                         texts_join(plan->arena, served, ", "), prefix),
            "correct the prefix");
    else if (check->settings->is_new_cluster)
        findings_add(&plan->findings, FATE_DROPPED, option,
                     "has no effect, as no data is known to be gone; take it out");
}

static const struct data_record *last_record(const struct check *check)
{
    return check->own.place ? &check->own : &check->recalled;
}

/* Old Secrets could not be read, and new ones would be stored in the clear. */
static void check_encryption(const struct check *check)
{
    static const char flag[] = "encryption-provider-config";
    if (last_record(check)->is_encrypted && !check->now.is_encrypted)
        findings_add(&check->plan->findings, FATE_UNENFORCED, (struct origin){.path = flag},
                     "the config lacks it, but this data was last served with it; put it back, "
                     "unless every object has been decrypted")
            ->name = flag;
}

struct release {
    const char *version;
    int minor; /* 0 if it is not known */
};

static void check_step(struct plan *plan, const char *data, const char *program,
                       struct release last, struct release next)
{
    if (last.minor <= 0 || next.minor <= 0 ||
        (next.minor >= last.minor && next.minor <= last.minor + 1))
        return;
    findings_add(&plan->findings, FATE_DROPPED, (struct origin){0},
                 "%s was last served by %s %s, so %s is %s", data, program, last.version,
                 next.version,
                 next.minor < last.minor
                     ? "a downgrade, and may not read it; restore a backup from before the upgrade"
                     : "a jump of more than one minor version, which is not supported; upgrade one "
                       "at a time")
        ->is_version_skew = true;
}

/* Embedded data with no record of its own comes from a backup, which may be of any earlier version.
 * So then only a jump is refused. */
static void check_versions(const struct check *check)
{
    const struct data_record *now = &check->now;
    const struct data_record *last = last_record(check);
    bool is_restored = !check->own.place && data_folder_of(check->plan);
    struct release etcds[] = {{last->etcd, etcd_version_minor(last->etcd)},
                              {now->etcd, etcd_version_minor(now->etcd)}};
    const char *data =
        is_restored ? "a backup names no version, but the data that it replaced" : "this data";
    if (!text_equal(last->place, now->place))
        return;
    if (!is_restored || now->minor > last->minor)
        check_step(check->plan, data, "kube-apiserver", (struct release){last->server, last->minor},
                   (struct release){now->server, now->minor});
    if (!is_restored || etcds[1].minor > etcds[0].minor)
        check_step(check->plan, data, "etcd", etcds[0], etcds[1]);
}

/* The companions' too, whose plans have found theirs. A test cluster has nothing to lose. */
static void refuse_skew(struct plan *plan)
{
    FOR_EACH(finding, &plan->findings) {
        if (!finding->is_version_skew || plan->profile != PROFILE_LASTING)
            continue;
        finding->fate = FATE_INVALID;
        finding->reason =
            arena_format(plan->arena, "%s, or add --allow-version-skew", finding->reason);
    }
}

void data_check(struct plan *plan, const struct data_settings *settings, const char *state_folder,
                const struct backup_survey *backups)
{
    struct arena *arena = plan->arena;
    const struct value *folder = plan_etcd_value(plan, "data-dir");
    struct check check = {plan,
                          settings,
                          state_folder,
                          data_record_of(arena, plan),
                          data_record_read_own(arena, plan),
                          data_record_recall(arena, plan, state_folder)};
    struct error err;
    if (plan->profile == PROFILE_LASTING && !data_record_check(plan, state_folder, &err))
        findings_add(&plan->findings, FATE_INVALID, (struct origin){0},
                     "davit cannot tell what last served the data: %s", err.text);
    if (!folder && settings->is_required)
        findings_add(&plan->findings, FATE_DROPPED, (struct origin){.path = "--require-data"},
                     "has no effect, as the config embeds no etcd");
    if (!folder) {
        check_prefix(&check, &check.recalled.prefixes);
        check_encryption(&check);
        check_versions(&check);
    } else if (!data_folder_check(folder->text, settings->is_required, &err)) {
        findings_add(&plan->findings, FATE_INVALID, folder->origin, "%s", err.text);
    } else if (!data_folder_has_data(folder->text)) {
        check_empty_folder(&check, folder, backups);
    } else {
        check_prefix(&check, &check.own.prefixes);
        check_encryption(&check);
        check_versions(&check);
    }
    if (!settings->allows_skew)
        refuse_skew(plan);
}

void data_check_reload(struct plan *plan)
{
    const struct value *folder = plan_etcd_value(plan, "data-dir");
    if (folder && findings_count(&plan->findings, FATE_INVALID) == 0 &&
        !data_folder_has_data(folder->text))
        findings_add(&plan->findings, FATE_INVALID, folder->origin,
                     "%s holds no etcd data, so the cluster would be empty; if you mean that, "
                     "restart davit with --new-cluster",
                     folder->text);
}
