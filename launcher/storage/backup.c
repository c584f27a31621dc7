#include "launcher/storage/backup.h"

#include "launcher/storage/archive.h"
#include "launcher/storage/data_folder.h"
#include "launcher/storage/data_record.h"
#include "launcher/storage/encryption_keys.h"
#include "launcher/storage/encryption_rules.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "patches/key_layout.h"
#include "patches/storage.h"

#include <string.h>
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

static void add_words(struct arena *arena, const struct value *value, json_t *named)
{
    struct texts words = texts_split(arena, value->text, ",:=");
    texts_add(arena, &words, value->text);
    FOR_EACH(word, &words)
        if (!value->generated)
            json_object_set_new(named, *word, json_string(path_absolute(arena, *word)));
}

/* Only flags that may name a file, as another may hold a secret. */
static json_t *list_named(struct arena *arena, const struct plan *plan)
{
    static const char *const endings[] = {"file", "-config",      "kubeconfig", "-cert-key",
                                          "-key", "-certificate", "-authority", "-log-path"};
    const struct plan *plans[] = {plan, plan->companions[COMPANION_CONTROLLERS],
                                  plan->companions[COMPANION_SCHEDULER]};
    json_t *named = json_object();
    for (size_t i = 0; i < COUNT_OF(plans); i++)
        for (size_t j = 0; plans[i] && j < plans[i]->flags.count; j++)
            for (size_t k = 0; k < COUNT_OF(endings); k++)
                if (text_ends(plans[i]->flags.items[j]->name, endings[k]))
                    FOR_EACH(value, &plans[i]->flags.items[j]->values)
                        add_words(arena, value, named);
    FOR_EACH(argument, &plan->config->arguments)
        if (text_ends(argument->name, "-file") || text_ends(argument->name, "-config"))
            FOR_EACH(value, &argument->values) /* some give way to a file that davit makes */
                add_words(arena, value, named);
    return named;
}

static void add_path(struct arena *arena, json_t *source, const char *key, const char *path)
{
    if (path && !text_equal(path, "-") && !text_after(path, "/dev/"))
        json_object_set_new(source, key, json_string_nocheck(path_absolute(arena, path)));
}

/* Each override reads "group/resource#servers". */
static void add_omissions(struct arena *arena, const struct plan *plan, json_t *source)
{
    struct values overrides = plan_items(arena, plan, "etcd-servers-overrides");
    struct texts resources = {0};
    bool is_only_events = true;
    FOR_EACH(override, &overrides) {
        const char *resource = arena_slice(arena, override->text, strcspn(override->text, "#"));
        texts_add(arena, &resources, resource);
        is_only_events = is_only_events && (text_equal(resource, "/events") ||
                                            text_equal(resource, "events.k8s.io/events"));
    }
    if (resources.count == 0)
        return;
    json_object_set_new(
        source, "omits",
        json_printable(arena_format(arena, "what etcd-servers-overrides puts in another etcd: %s",
                                    texts_join(arena, &resources, ", "))));
    json_object_set_new(source, "omitsOnlyEvents", json_boolean(is_only_events));
}

json_t *backup_source(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts urls = storage_list_urls(&arena, plan);
    json_t *source =
        json_pack("{s:o, s:s*, s:o}", "urls", json_from_texts(&urls), "dial",
                  storage_embedded_address(&arena, plan), "keep", list_kept(&arena, plan));
    json_t *configs = json_array();
    FOR_EACH(path, &plan->config->paths)
        json_array_append_new(configs, json_printable(path_absolute(&arena, *path)));
    json_object_update_new(source, json_pack("{s:o, s:o, s:o}", "configs", configs, "named",
                                             list_named(&arena, plan), "served",
                                             data_record_describe(plan)));
    add_path(&arena, source, "data", data_folder_of(plan));
    add_path(&arena, source, "encryption", plan_text(plan, "encryption-provider-config"));
    const char *prefix = plan_text(plan, "etcd-prefix");
    json_object_set_new(source, "root", json_printable(key_layout_root(&arena, prefix)));
    add_path(&arena, source, "log", plan_text(plan, "audit-log-path"));
    for (size_t i = 0; i < COUNT_OF(credentials); i++)
        add_path(&arena, source, credentials[i][0], plan_text(plan, credentials[i][1]));
    add_omissions(&arena, plan, source);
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
    FILE_CALL(path);
    struct stat old;
    return stat(path, &old) != 0 ||
           (S_ISREG(old.st_mode) &&
            (old.st_size == 0 || etcd_snapshot_is_likely(path) || archive_is_likely(path))) ||
           error_set(err, "%s exists and is no backup, so it is not replaced; name another file",
                     path);
}

/* The file may have changed since the server read it. One that cannot be read is reported apart. */
static bool check_keys(const json_t *source, const char *archive, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_MAPPING struct file_mapping file = {0};
    AUTO_ARCHIVE struct archive_content content = {0};
    const char *config = json_text_at(source, "encryption");
    const char *text = NULL;
    struct database_survey survey;
    if (!*config || !file_read_text(&arena, config, &text, err))
        return true;
    json_auto_t *rules =
        encryption_rules_read(text, (int)json_integer_value(json_at(source, "served.minor")));
    return file_map(archive, &file, err) && archive_read(file.bytes, file.length, &content, err) &&
           encryption_keys_survey(&arena, content.snapshot, json_text_at(source, "root"), rules,
                                  &survey, err) &&
           (!survey.missing_keys || error_set(err,
                                              "it could not be restored, as %s lacks %s; put that "
                                              "back, and do not stop the server before you have",
                                              config, survey.missing_keys));
}

bool backup_take(const json_t *source, const struct inventory *inventory, const char *path,
                 struct etcd_snapshot *snapshot, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_DRAFT struct file_draft draft = {0};
    struct etcd_endpoints members = {0};
    if (!check_replaceable(path, err) || !read_members(&arena, source, &members, err) ||
        !file_draft_open(&arena, path, &draft, err))
        return false;
    struct etcd_snapshot_sink sink = {draft.fd, .name = path};
    json_auto_t *recorded =
        inventory && inventory->data ? data_record_load(json_text_at(source, "data")) : NULL;
    const json_t *served = recorded ? recorded : json_at(source, "served");
    return (inventory ? archive_save(&members, inventory, served, sink, snapshot, err) &&
                            check_keys(source, draft.partial, err)
                      : etcd_snapshot_save(&members, sink, snapshot, err)) &&
           file_draft_publish(&draft, err);
}

bool backup_copy(const json_t *source, const char *path, struct etcd_snapshot *snapshot,
                 struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_DRAFT struct file_draft draft = {0};
    return check_replaceable(path, err) && file_draft_open(&arena, path, &draft, err) &&
           etcd_snapshot_copy(path_resolve(&arena, json_text_at(source, "data"), DATA_DATABASE),
                              (struct etcd_snapshot_sink){draft.fd, .name = path}, snapshot, err) &&
           file_draft_publish(&draft, err);
}

bool backup_stream(const json_t *source, struct etcd_snapshot_sink sink, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct etcd_endpoints members = {0};
    struct etcd_snapshot snapshot;
    return read_members(&arena, source, &members, err) &&
           etcd_snapshot_save(&members, sink, &snapshot, err);
}
