#include "launcher/supervisor/key_check.h"

#include "launcher/storage/backup.h"
#include "launcher/storage/encryption_keys.h"
#include "launcher/storage/encryption_rules.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "patches/key_layout.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define FLAG "encryption-provider-config"

enum {
    TIMEOUT_MS = 10 * 60 * 1000
};

struct key_check {
    json_t *source;
    json_t *rules; /* of the new revision */
    const char *folder;
    const char *root;
    const char *config;
};

static bool survey_etcd(struct arena *arena, const struct key_check *check,
                        struct database_survey *survey, struct error *err)
{
    AUTO_MAPPING struct file_mapping file = {0};
    char *path = arena_format(arena, "%s/snapshot-XXXXXX", check->folder);
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0)
        return error_system(err, "write %s", check->folder);
    return backup_stream(check->source, (struct etcd_snapshot_sink){fd, .name = check->folder},
                         err) &&
           file_map(arena_format(arena, "/proc/self/fd/%d", fd), &file, err) &&
           encryption_keys_survey(arena, file, check->root, check->rules, survey, err);
}

static bool run(struct worker_job *job, struct error *err)
{
    const struct key_check *check = job->data;
    struct database_survey survey = {0};
    if (!survey_etcd(&job->arena, check, &survey, err))
        return error_prefix(
            err, "%s takes a key or a provider away, and davit cannot tell if that is in use",
            check->config);
    const char *missing = survey.missing_keys;
    return !missing ||
           error_set(
               err,
               "%s lacks %s; list that after the new provider or key, and rewrite the objects "
               "before you remove it; a new key needs a name of its own",
               check->config, missing);
}

static void release(void *data)
{
    struct key_check *check = data;
    json_decref(check->source);
    json_decref(check->rules);
}

static json_t *read_rules(const struct revision *revision)
{
    return encryption_rules_read(
        revision_read_once(revision, ROLE_APISERVER, plan_text(revision->plan, FLAG)),
        capabilities_minor_version(revision->plan->binary));
}

/* A server that has never been ready may have had the wrong keys all along. One that follows the
 * file by itself has taken up the change already. */
bool key_check_make_job(const struct revision *running, const struct revision *new,
                        const char *folder, struct worker_job *job)
{
    const char *config = plan_text(new->plan, FLAG);
    json_auto_t *before = read_rules(running);
    json_auto_t *rules = read_rules(new);
    if (!encryption_rules_may_lose(before, rules) || !running->children[ROLE_APISERVER].is_proven ||
        (config && !revision_read_once(new, ROLE_APISERVER, config)))
        return false;
    struct arena *arena = &job->arena;
    struct key_check *check = arena_alloc(arena, sizeof *check);
    *check = (struct key_check){backup_source(running->plan), json_incref(rules),
                                arena_copy(arena, folder),
                                key_layout_root(arena, plan_text(new->plan, "etcd-prefix")),
                                arena_copy(arena, config ? config : "the config")};
    job->name = "checking the encryption keys";
    job->kind = WORKER_PROCESS;
    job->run = run;
    job->timeout_ms = TIMEOUT_MS;
    job->data = check;
    job->release = release;
    return true;
}
