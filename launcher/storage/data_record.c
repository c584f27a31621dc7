#include "launcher/storage/data_record.h"

#include "launcher/state/state_folder.h"
#include "launcher/storage/data_folder.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/pki.h"
#include "patches/storage.h"

#include <string.h>

#define NO_ID "00000000"

enum {
    RECORD_VERSION = 1
};

/* One state folder may see several clusters in turn. */
static const char *name_data(struct arena *arena, const struct plan *plan)
{
    const char *prefix = plan_text(plan, "etcd-prefix");
    struct texts urls = storage_list_urls(arena, plan);
    texts_sort(&urls);
    return arena_take(
        arena, text_printable(data_folder_of(plan)
                                  ? path_absolute(arena, data_folder_of(plan))
                                  : arena_format(arena, "%s %s", texts_join(arena, &urls, ","),
                                                 prefix ? prefix : "/registry")));
}

static json_t *load(struct arena *arena, const char *folder)
{
    return json_load_file(path_resolve(arena, folder, DATA_RECORD_FILE), 0, NULL);
}

static bool is_known(const json_t *record)
{
    return json_integer_value(json_at(record, "version")) == RECORD_VERSION;
}

/* A record of a later format is left as it is. */
static bool store(struct arena *arena, const char *folder, const char *name, json_t *entry,
                  struct error *err)
{
    json_auto_t *record = load(arena, folder);
    if (!record)
        record = json_pack("{s:i}", "version", RECORD_VERSION);
    if (!is_known(record) || json_equal(json_object_get(json_at(record, "data"), name), entry))
        return true;
    json_object_set(json_open_object(record, "data"), name, entry);
    return file_rewrite(path_resolve(arena, folder, DATA_RECORD_FILE),
                        json_to_pretty(arena, record), err);
}

static json_t *recall(struct arena *arena, const char *folder, const char *name)
{
    json_auto_t *record = load(arena, folder);
    return is_known(record) ? json_incref(json_object_get(json_at(record, "data"), name)) : NULL;
}

/* Inside etcd's own folder, so that it is moved, copied and set aside with the data. */
static const char *member_folder(struct arena *arena, const struct plan *plan)
{
    return path_resolve(arena, data_folder_of(plan), DATA_MEMBER);
}

const char *data_record_id(struct arena *arena, const struct plan *plan)
{
    json_auto_t *entry =
        data_folder_of(plan) ? recall(arena, member_folder(arena, plan), ".") : NULL;
    const char *id = json_text_at(entry, "id");
    return strlen(id) == strlen(NO_ID) && id[strspn(id, "0123456789abcdef")] == '\0'
               ? arena_copy(arena, id)
               : NO_ID;
}

bool data_record_write(const struct plan *plan, const char *state_folder, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    const char *id = data_record_id(&arena, plan);
    unsigned char fresh[(sizeof NO_ID - 1) / 2];
    if (data_folder_of(plan) && text_equal(id, NO_ID) && pki_make_random(fresh, sizeof fresh, err))
        id = text_hexadecimal(&arena, fresh, sizeof fresh);
    json_auto_t *entry =
        json_pack("{s:o, s:i, s:s}", "server", json_printable(capabilities_version(plan->binary)),
                  "minor", capabilities_minor_version(plan->binary), "id", id);
    return (!data_folder_of(plan) || store(&arena, member_folder(&arena, plan), ".", entry, err)) &&
           store(&arena, state_folder, name_data(&arena, plan), entry, err);
}

static void check_skew(struct plan *plan, const json_t *entry, const char *doubt)
{
    json_int_t last = json_integer_value(json_at(entry, "minor"));
    int next = capabilities_minor_version(plan->binary);
    if (last <= 0 || next <= 0 || (next >= last && next <= last + 1))
        return;
    findings_add(&plan->findings, FATE_DROPPED, (struct origin){0},
                 "this data was last served by kube-apiserver %s, so %s%s is %s",
                 json_text_at(entry, "server"), doubt, capabilities_version(plan->binary),
                 next < last ? "a downgrade, and may not read it; restore a backup from before the "
                               "upgrade instead"
                             : "a jump of more than one minor version, which Kubernetes does not "
                               "support; upgrade one at a time");
}

void data_record_check(struct plan *plan, const char *state_folder)
{
    struct arena *arena = plan->arena;
    const struct value *folder = plan_etcd_value(plan, "data-dir");
    bool has_data = folder && data_folder_has_data(folder->text);
    json_auto_t *own = has_data ? recall(arena, member_folder(arena, plan), ".") : NULL;
    json_auto_t *entry = recall(arena, state_folder, name_data(arena, plan));
    if (entry && folder && !has_data)
        findings_add(&plan->findings, FATE_DROPPED, folder->origin,
                     "THE CLUSTER'S DATA IS GONE: %s had data when davit last ran, and is empty "
                     "now; unless you removed it, mount its volume or use `davit restore`, and set "
                     "--require-data",
                     folder->text);
    else
        check_skew(plan, own ? own : entry,
                   has_data && !own ? "unless you have restored a backup of another version, "
                                    : "");
}
