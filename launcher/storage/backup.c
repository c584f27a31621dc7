#include "launcher/storage/backup.h"

#include "launcher/storage/data_record.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "patches/storage.h"

#include <sys/stat.h>

static const char *const credentials[][2] = {
    {"authority", "etcd-cafile"}, {"certificate", "etcd-certfile"}, {"key", "etcd-keyfile"}};

static const char *const kept[][2] = {
    {"encryption-provider-config", "the encryption key: without it, no Secret can be read"},
    {"service-account-signing-key-file", "it signs the tokens of service accounts"},
    {"service-account-key-file", "it verifies the tokens that are in use"},
    {"client-ca-file", "the authority of users and kubelets; keep its key too"},
    {"tls-cert-file", "the certificate that clients trust"},
    {"tls-private-key-file", "the key of that certificate"},
};

static json_t *list_kept(struct arena *arena, const struct plan *plan)
{
    json_t *reasons = json_object();
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        struct texts paths = plan_paths(arena, plan, kept[i][0]);
        FOR_EACH(path, &paths) {
            const char *shown = arena_take(arena, text_printable(path_absolute(arena, *path)));
            if (!json_object_get(reasons, shown))
                json_object_set_new(reasons, shown, json_string(kept[i][1]));
        }
    }
    return reasons;
}

json_t *backup_source(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts urls = storage_list_urls(&arena, plan);
    json_t *source =
        json_pack("{s:o, s:s*, s:o}", "urls", json_from_texts(&urls), "dial",
                  storage_embedded_address(&arena, plan), "keep", list_kept(&arena, plan));
    for (size_t i = 0; i < COUNT_OF(credentials); i++) {
        const char *path = plan_text(plan, credentials[i][1]);
        if (path)
            json_object_set_new(source, credentials[i][0],
                                json_string_nocheck(path_absolute(&arena, path)));
    }
    json_object_set_new(source, "id", json_string(data_record_id(&arena, plan)));
    if (plan_flag(plan, "etcd-servers-overrides"))
        json_object_set_new(source, "omits",
                            json_string("what etcd-servers-overrides puts in another etcd"));
    return source;
}

static bool read_members(struct arena *arena, const json_t *source, struct etcd_endpoints *members,
                         struct error *err)
{
    struct http_peer peer = {.dial = json_string_value(json_at(source, "dial"))};
    const char **texts[COUNT_OF(credentials)] = {&peer.authority, &peer.certificate, &peer.key};
    for (size_t i = 0; i < COUNT_OF(credentials); i++) {
        const char *path = json_text_at(source, credentials[i][0]);
        if (*path && !file_read_text(arena, path, texts[i], err))
            return false;
    }
    struct texts urls = json_to_texts(arena, json_at(source, "urls"));
    FOR_EACH(url, &urls) {
        peer.url = *url;
        LIST_APPEND(arena, members, peer);
    }
    return members->count > 0 ||
           error_set(err, "the config names no etcd at an http or https URL; use etcdctl");
}

static bool check_replaceable(const char *path, struct error *err)
{
    struct stat old;
    return stat(path, &old) != 0 ||
           (S_ISREG(old.st_mode) && (old.st_size == 0 || etcd_snapshot_is_likely(path))) ||
           error_set(err, "%s exists and is no backup, so it is not replaced; name another file",
                     path);
}

bool backup_take(const json_t *source, const char *path, struct etcd_snapshot *snapshot,
                 struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_DRAFT struct file_draft draft = {0};
    struct etcd_endpoints members = {0};
    return check_replaceable(path, err) && read_members(&arena, source, &members, err) &&
           file_draft_open(&arena, path, &draft, err) &&
           etcd_snapshot_save(&members, draft.fd, path, snapshot, err) &&
           file_draft_publish(&draft, err);
}
