#include "launcher/storage/data_record.h"

#include "launcher/init/scaffold.h"
#include "launcher/state/state_folder.h"
#include "launcher/storage/data_folder.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/pki.h"
#include "patches/key_layout.h"
#include "patches/storage.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECORD_VERSION = 1
};

static const char *printable(struct arena *arena, const char *text)
{
    return arena_take(arena, text_printable(text));
}

static const char *prefix_of(const struct plan *plan)
{
    const char *prefix = plan_text(plan, "etcd-prefix");
    return prefix ? prefix : DEFAULT_ETCD_PREFIX;
}

static const char *plain_prefix(struct arena *arena, const char *prefix)
{
    return printable(arena, arena_format(arena, "%s/", key_layout_root(arena, prefix)));
}

/* One state folder may see several clusters in turn. */
static const char *name_data(struct arena *arena, const struct plan *plan)
{
    struct texts urls = storage_list_urls(arena, plan);
    texts_sort(&urls);
    return printable(
        arena, data_folder_of(plan)
                   ? path_absolute(arena, data_folder_of(plan))
                   : arena_format(arena, "%s %s", texts_join(arena, &urls, ","), prefix_of(plan)));
}

/* The config's first file, which its overlays share, or NULL. */
static const char *name_config(struct arena *arena, const struct plan *plan)
{
    const char *file = plan->config->name;
    return data_folder_of(plan) && file_is_regular(file) && !file_is_stream(file)
               ? printable(arena, path_absolute(arena, file))
               : NULL;
}

/* As far as the path exists, without links and "..". */
static const char *real_path(struct arena *arena, const char *path)
{
    FILE_CALL(path);
    const char *nearest = file_nearest(arena, path);
    AUTO_FREE char *real = realpath(nearest, NULL);
    const char *rest = text_after(path, nearest);
    return real && rest ? path_resolve(arena, real, rest + strspn(rest, "/")) : path;
}

static bool is_same_path(struct arena *arena, const char *one, const char *other)
{
    return *one == '/' && text_equal(real_path(arena, one), real_path(arena, other));
}

/* The prefix in an entry's name, if that has a URL of the plan's external etcd. Else NULL. */
static const char *prefix_on_same_etcd(struct arena *arena, const struct plan *plan,
                                       const char *name)
{
    const char *space = strchr(name, ' ');
    struct texts own = storage_list_urls(arena, plan);
    struct texts urls =
        texts_split(arena, arena_format(arena, "%.*s", (int)strcspn(name, " "), name), ",");
    FOR_EACH(url, &urls)
        if (space && !data_folder_of(plan) && texts_has(&own, *url))
            return plain_prefix(arena, space + 1);
    return NULL;
}

/* The name of the entry for the plan's data, however that was spelt then, or NULL. */
static const char *find_by_data(struct arena *arena, const struct plan *plan, json_t *entries)
{
    const char *own = name_data(arena, plan);
    const char *prefix = plain_prefix(arena, prefix_of(plan));
    const char *name = NULL;
    json_t *entry = NULL;
    if (json_object_get(entries, own))
        return own;
    json_object_foreach(entries, name, entry)
        if (data_folder_of(plan) ? is_same_path(arena, name, own)
                                 : text_equal(prefix_on_same_etcd(arena, plan, name), prefix))
            return arena_copy(arena, name);
    return NULL;
}

int64_t data_record_init_ms(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    const char *folder = path_folder(&arena, plan->config->name);
    const char *text = NULL;
    int64_t init_ms = 0;
    struct error err;
    if (file_read_text(&arena, path_resolve(&arena, folder, SCAFFOLD_TIME_FILE), &text, &err))
        init_ms = strtoll(text, NULL, 10);
    return init_ms;
}

struct data_record data_record_of(struct arena *arena, const struct plan *plan)
{
    const char *emulated = plan_text(plan, "emulated-version");
    const char *minor = emulated ? text_after(strstr(emulated, "1."), "1.") : NULL;
    return (struct data_record){
        .place = name_data(arena, plan),
        .server =
            printable(arena, minor ? arena_format(arena, "%s (as %s)",
                                                  capabilities_version(plan->binary), emulated)
                                   : capabilities_version(plan->binary)),
        .minor = minor ? (int)strtol(minor, NULL, 10) : capabilities_minor_version(plan->binary),
        .etcd = plan->etcd.version ? plan->etcd.version : "",
        .prefixes = texts_of(arena, plain_prefix(arena, prefix_of(plan))),
        .is_encrypted = text_is_set(plan_text(plan, "encryption-provider-config")),
    };
}

static bool is_whole(json_t *record)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(json_at(record, "data"), name, entry)
        if (!json_is_string(json_at(entry, "server")) || !json_is_integer(json_at(entry, "minor")))
            return false;
    return json_integer_value(json_at(record, "version")) == RECORD_VERSION &&
           json_object_size(json_at(record, "data")) > 0;
}

/* A new object with the entries of a folder's record, by name, which is empty if there is no such
 * file. NULL if there is one that cannot be used. */
static json_t *load(struct arena *arena, const char *folder, struct error *err)
{
    static const char removal[] = "make sure that the data, its prefix, its encryption and the "
                                  "versions are right, and remove the file";
    const char *path = path_resolve(arena, folder, DATA_RECORD_FILE);
    AUTO_BUFFER struct buffer text = {0};
    errno = 0;
    if (!file_read(path, &text, err)) {
        if (errno == ENOENT || errno == ENOTDIR)
            return json_object();
        error_write(err, "%s; %s", err->text,
                    errno == EACCES ? "run this as a user who may read it"
                                    : arena_format(arena, "mend that, or %s", removal));
        return NULL;
    }
    json_auto_t *record = json_loadb(buffer_text(&text), text.length, 0, NULL);
    if (is_whole(record))
        return json_incref(json_at(record, "data"));
    error_write(err, "%s %s, or %s", path,
                json_integer_value(json_at(record, "version")) > RECORD_VERSION
                    ? "has a format that this davit does not know; use the davit that wrote it"
                    : "is damaged; put a copy back",
                removal);
    return NULL;
}

/* The name of the entry whose data this config named, or NULL. */
static const char *find_by_config(struct arena *arena, json_t *entries, const char *config)
{
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(entries, name, entry)
        if (config && is_same_path(arena, json_text_at(entry, "config"), config))
            return name;
    return NULL;
}

/* A record that cannot be used is left as it is. */
static bool store(struct arena *arena, const struct plan *plan, const char *folder,
                  const char *name, json_t *entry, struct error *err)
{
    json_auto_t *entries = load(arena, folder, err);
    if (!entries || json_equal(json_object_get(entries, name), entry))
        return entries != NULL;
    const char *former =
        find_by_config(arena, entries, json_string_value(json_at(entry, "config")));
    if (former)
        json_object_del(json_object_get(entries, former), "config");
    const char *alias = find_by_data(arena, plan, entries);
    if (alias)
        json_object_del(entries, alias);
    json_object_set(entries, name, entry);
    json_auto_t *record = json_pack("{s:i, s:O}", "version", RECORD_VERSION, "data", entries);
    return file_rewrite(path_resolve(arena, folder, DATA_RECORD_FILE),
                        json_to_pretty(arena, record), err);
}

static struct data_record read_entry(struct arena *arena, const char *place, const json_t *entry)
{
    if (!entry)
        return (struct data_record){0};
    struct data_record record = {
        .place = arena_copy(arena, place),
        .server = arena_copy(arena, json_text_at(entry, "server")),
        .minor = (int)json_integer_value(json_at(entry, "minor")),
        .etcd = arena_copy(arena, json_text_at(entry, "etcd")),
        .is_encrypted = json_is_true(json_at(entry, "encrypted")),
        .is_copied = json_is_true(json_at(entry, "copied")),
        .had_new_cluster = json_is_true(json_at(entry, "newCluster")),
    };
    struct texts prefixes = json_to_texts(arena, json_at(entry, "prefixes"));
    FOR_EACH(prefix, &prefixes)
        texts_add(arena, &record.prefixes, arena_copy(arena, *prefix));
    return record;
}

/* Inside etcd's own folder, so that it is moved, copied and set aside with the data. */
static const char *member_folder(struct arena *arena, const struct plan *plan)
{
    return path_resolve(arena, data_folder_of(plan), DATA_MEMBER);
}

bool data_record_check(const struct plan *plan, const char *state_folder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *own =
        data_folder_of(plan) ? load(&arena, member_folder(&arena, plan), err) : json_object();
    json_auto_t *recalled = own ? load(&arena, state_folder, err) : NULL;
    return recalled != NULL;
}

json_t *data_record_load(const char *data_folder)
{
    AUTO_ARENA struct arena arena = {0};
    struct error ignored;
    json_auto_t *entries =
        data_folder ? load(&arena, path_resolve(&arena, data_folder, DATA_MEMBER), &ignored) : NULL;
    return json_incref(json_object_get(entries, "."));
}

struct data_record data_record_read_own(struct arena *arena, const struct plan *plan)
{
    json_auto_t *entry = data_record_load(data_folder_of(plan));
    return read_entry(arena, name_data(arena, plan), entry);
}

/* Each prefix of an external etcd has an entry of its own. */
static struct data_record recall_other_prefixes(struct arena *arena, const struct plan *plan,
                                                json_t *entries)
{
    struct data_record record = {0};
    const char *name = NULL;
    json_t *entry = NULL;
    json_object_foreach(entries, name, entry) {
        const char *prefix = prefix_on_same_etcd(arena, plan, name);
        if (!prefix)
            continue;
        texts_add_once(arena, &record.prefixes, prefix);
        record.had_new_cluster = json_is_true(json_at(entry, "newCluster"));
    }
    return record;
}

struct data_record data_record_recall(struct arena *arena, const struct plan *plan,
                                      const char *state_folder)
{
    struct error ignored;
    json_auto_t *entries = load(arena, state_folder, &ignored);
    const char *same = find_by_data(arena, plan, entries);
    if (!data_folder_of(plan) && !same)
        return recall_other_prefixes(arena, plan, entries);
    const char *name = same ? same : find_by_config(arena, entries, name_config(arena, plan));
    const json_t *entry = name ? json_object_get(entries, name) : NULL;
    bool is_of_another = data_folder_of(plan) &&
                         json_integer_value(json_at(entry, "initMs")) < data_record_init_ms(plan);
    return read_entry(arena, same ? name_data(arena, plan) : name, is_of_another ? NULL : entry);
}

const char *data_record_id(struct arena *arena, const struct plan *plan)
{
    json_auto_t *entry = data_record_load(data_folder_of(plan));
    const char *id = json_text_at(entry, "id");
    return strlen(id) == strlen(DATA_NO_ID) && id[strspn(id, "0123456789abcdef")] == '\0'
               ? arena_copy(arena, id)
               : DATA_NO_ID;
}

json_t *data_record_describe(const struct plan *plan)
{
    AUTO_ARENA struct arena arena = {0};
    struct data_record now = data_record_of(&arena, plan);
    return json_pack("{s:s, s:i, s:s, s:o, s:b}", "server", now.server, "minor", now.minor, "etcd",
                     now.etcd, "prefixes", json_from_texts(&now.prefixes), "encrypted",
                     now.is_encrypted);
}

/* It gets an id of its own when it is first served. */
bool data_record_adopt(const struct plan *plan, const char *member, const json_t *served,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_auto_t *entry = json_deep_copy(served);
    json_object_del(entry, "id");
    return !json_is_object(entry) || store(&arena, plan, member, ".", entry, err);
}

bool data_record_amend(const struct plan *plan, const char *key, json_t *value, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *member = member_folder(&arena, plan);
    json_auto_t *entries = load(&arena, member, err);
    json_t *entry = json_object_get(entries, ".");
    if (json_object_set_new(entry, key, value) != 0)
        return entries != NULL;
    return store(&arena, plan, member, ".", entry, err);
}

bool data_record_write(const struct plan *plan, const char *state_folder, bool has_new_cluster,
                       struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    struct data_record now = data_record_of(&arena, plan);
    struct texts prefixes = data_record_read_own(&arena, plan).prefixes;
    const char *id = data_record_id(&arena, plan);
    unsigned char fresh[(sizeof DATA_NO_ID - 1) / 2];
    if (data_folder_of(plan) && text_equal(id, DATA_NO_ID) &&
        pki_make_random(fresh, sizeof fresh, err))
        id = text_hexadecimal(&arena, fresh, sizeof fresh);
    texts_add_once(&arena, &prefixes, now.prefixes.items[0]);
    json_auto_t *entry = data_record_describe(plan);
    json_object_update_new(entry, json_pack("{s:s, s:o, s:b, s:s*, s:I}", "id", id, "prefixes",
                                            json_from_texts(&prefixes), "newCluster",
                                            has_new_cluster, "config", name_config(&arena, plan),
                                            "initMs", (json_int_t)data_record_init_ms(plan)));
    return (!data_folder_of(plan) ||
            store(&arena, plan, member_folder(&arena, plan), ".", entry, err)) &&
           store(&arena, plan, state_folder, now.place, entry, err);
}
