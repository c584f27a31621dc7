#include "launcher/node/roster.h"

#include "launcher/init/scaffold.h"
#include "launcher/node/join.h"
#include "lib/base/base64.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/kube/api.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/address.h"
#include "lib/net/pem.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>

#define NODES "/api/v1/nodes"
#define SECRETS "/api/v1/namespaces/kube-system/secrets"
#define ONLY_METADATA API_METADATA_ONLY("PartialObjectMetadataList")

enum {
    PROBE_TIMEOUT_MS = 10000,
    PROBE_PAUSE_MS = 50,
};

struct roster {
    struct arena *arena;
    struct http_peer admin;
    json_t *records; /* the list of ConfigMaps */
    json_t *nodes;   /* the list of Nodes, with only their metadata */
};

#define AUTO_ROSTER CLEANUP(roster_close)

static void roster_close(struct roster *roster)
{
    json_decref(roster->records);
    json_decref(roster->nodes);
}

/* `reply` may be NULL. */
static bool ask(const struct roster *roster, const char *action, struct api_request request,
                json_t **reply, struct error *err)
{
    json_auto_t *object = NULL;
    if (!api_fetch(&roster->admin, request, &object, err))
        return error_prefix(err, "%s at %s", action, roster->admin.url);
    if (reply)
        *reply = json_incref(object);
    return true;
}

static bool read_admin(struct arena *arena, const char *path, struct http_peer *admin,
                       struct error *err)
{
    struct kubeconfigs files;
    struct kubeconfig_context context = {0};
    const char *name = SCAFFOLD_CONTEXT;
    if (!file_is_regular(path))
        return error_set(err, "there is no %s; put the admin's kubeconfig there", path);
    if (!kubeconfigs_load(arena, texts_of(arena, path), &files, err))
        return false;
    struct texts contexts = kubeconfigs_contexts(arena, &files);
    if ((!texts_has(&contexts, name) && !kubeconfigs_current(&files, &name, err)) ||
        !kubeconfigs_read_context(arena, &files, name, &context, err))
        return false;
    *admin = context.peer;
    return true;
}

static bool roster_open(struct roster *roster, const struct change_set *set, struct error *err)
{
    return read_admin(roster->arena, change_set_path(set, SCAFFOLD_KUBECONFIG), &roster->admin,
                      err) &&
           ((ask(roster, "list the nodes",
                 (struct api_request){.path = NODES, .accept = ONLY_METADATA}, &roster->nodes,
                 err) &&
             ask(roster, "list the nodes' records",
                 (struct api_request){.path = NODE_RECORDS "?labelSelector=" NODE_RECORD_LABEL},
                 &roster->records, err)) ||
            error_set(err, "%s; davit must be running from this folder", err->text));
}

static const json_t *find_item(struct arena *arena, const json_t *list, const char *prefix,
                               const char *name)
{
    const char *wanted = arena_format(arena, "%s%s", prefix, name);
    size_t index = 0;
    const json_t *item = NULL;
    json_array_foreach(json_at(list, "items"), index, item)
        if (text_equal(json_text_at(item, "metadata.name"), wanted))
            return item;
    return NULL;
}

/* With a selector, it is no error if there is nothing to delete. */
static bool delete_selected(const struct roster *roster, const char *action, const char *path,
                            struct error *err)
{
    return ask(roster, action, (struct api_request){.method = "DELETE", .path = path}, NULL, err);
}

static bool delete_tokens(const struct roster *roster, const char *node, const char *spared_id,
                          struct error *err)
{
    return delete_selected(
        roster, "delete the node's tokens",
        arena_format(roster->arena,
                     SECRETS "?labelSelector=" NODE_RECORD_LABEL
                             "%%3D%s&fieldSelector=metadata.name!%%3D" JOIN_TOKEN_PREFIX "%s",
                     node, spared_id),
        err);
}

/* `*signer` stays "" if no answer comes. */
static bool await_answer(const struct roster *roster, const char **signer, struct error *err)
{
    int64_t deadline_ms = clock_now_ms() + PROBE_TIMEOUT_MS;
    while (!**signer && clock_now_ms() < deadline_ms) {
        json_auto_t *probe = NULL;
        poll(NULL, 0, PROBE_PAUSE_MS);
        if (!ask(roster, "read the probe",
                 (struct api_request){.path = NODE_RECORDS "/" NODE_PROBE}, &probe, err))
            return false;
        *signer = arena_copy(roster->arena, json_text_at(probe, "data.signer"));
    }
    return true;
}

/* What an approver leaves in the cluster outlasts it, so only an answer shows that one runs now.
 * Several callers may empty the probe at once, and any later answer is fresh for each. */
static bool ask_approver(const struct roster *roster, const struct change_set *set,
                         const char **signer, struct error *err)
{
    json_auto_t *empty = json_pack("{s:{s:s}}", "metadata", "name", NODE_PROBE);
    struct api_request replacement = {
        .method = "PUT", .path = NODE_RECORDS "/" NODE_PROBE, .body = empty};
    *signer = "";
    return (ask(roster, "store the probe", api_store_request(roster->arena, NODE_RECORDS, empty),
                NULL, err) ||
            ask(roster, "empty the probe", replacement, NULL, err)) &&
           await_answer(roster, signer, err) &&
           (**signer ||
            error_set(err,
                      "nothing in this cluster would approve the node; run davit with "
                      "`--controllers all` and without skipping the hook davit-node-approver, and "
                      "give %s the settings that `davit node prepare` prints",
                      change_set_path(set, SCAFFOLD_CONFIG)));
}

/* The signers after the file's first are those that a rotation retires. */
static bool check_signer(struct arena *arena, const struct change_set *set, const char *in_use,
                         struct error *err)
{
    const char *text = NULL;
    if (!change_set_read(set, SCAFFOLD_NODE_SIGNER ".crt", &text, err))
        return false;
    struct texts signers = pem_split(arena, text);
    for (size_t i = 1; i < signers.count; i++)
        if (text_equal(pem_fingerprint(arena, signers.items[i]), in_use))
            return error_set(err, "a rotation has begun, but davit still uses the old signer; "
                                  "reload davit, and run this again");
    return true;
}

/* Two nodes with one address could each serve as the other. */
static bool check_addresses(const struct roster *roster, const struct node_record *record,
                            struct error *err)
{
    size_t index = 0;
    const json_t *item = NULL;
    if (record->addresses.count == 0)
        return error_set(err, "node %s is new, so give its address with --address", record->name);
    json_array_foreach(json_at(roster->records, "items"), index, item) {
        struct node_record other;
        if (!node_record_read(roster->arena, item, &other, err))
            return false;
        FOR_EACH(address, &record->addresses)
            if (!text_equal(other.name, record->name) && texts_has(&other.addresses, *address))
                return error_set(err,
                                 "--address %s belongs to node %s; if that one is gone, run "
                                 "`davit node remove %s`",
                                 *address, other.name, other.name);
    }
    return true;
}

static bool store_token(const struct roster *roster, const struct join_token *token,
                        const char *node, struct error *err)
{
    json_auto_t *secret = join_make_secret(token, node);
    if (ask(roster, "store the token", api_store_request(roster->arena, SECRETS, secret), NULL,
            err))
        return true;
    /* An admission webhook may quote what it refuses. */
    if (strstr(err->text, token->secret) ||
        strstr(err->text, base64_encode_text(roster->arena, token->secret)))
        return error_set(err, "store the token: the server refused the Secret; see its admission");
    return false;
}

static bool store(const struct roster *roster, const struct node_record *record,
                  const json_t *stored, const struct join_token *token, struct error *err)
{
    json_auto_t *object = node_record_write(record, stored);
    return store_token(roster, token, record->name, err) &&
           ((ask(roster, "store the node's record",
                 api_store_request(roster->arena, NODE_RECORDS, object), NULL, err) &&
             delete_tokens(roster, record->name, token->id, err)) ||
            error_set(err, "%s; run this again, as the node may get no certificate until then",
                      err->text));
}

static bool read_server(const struct roster *roster, const struct change_set *set,
                        struct http_peer *server, const char **newest, struct error *err)
{
    struct url url;
    server->url = roster->admin.url;
    if (!change_set_read(set, SCAFFOLD_AUTHORITY ".crt", &server->authority, err))
        return false;
    struct texts authorities = pem_split(roster->arena, server->authority);
    if (authorities.count == 0)
        return error_set(err, "%s holds no certificate; restore it",
                         change_set_path(set, SCAFFOLD_AUTHORITY ".crt"));
    *newest = authorities.items[0];
    if (address_parse_url(roster->arena, server->url, &url) &&
        address_is_loopback(url.address.host))
        log_warning("%s names the server as %s, so only a kubelet on this machine can join",
                    change_set_path(set, SCAFFOLD_KUBECONFIG), server->url);
    return true;
}

bool roster_add(struct arena *arena, const struct change_set *set,
                const struct roster_addition *addition, struct error *err)
{
    AUTO_ROSTER struct roster roster = {.arena = arena};
    struct node_record record = {.name = addition->name, .serving_certificate = ""};
    struct http_peer server = {0};
    struct join_token token;
    if (!roster_open(&roster, set, err) ||
        !join_make_token(arena, addition->token_until, &token, err))
        return false;
    const json_t *stored = find_item(arena, roster.records, NODE_RECORD_PREFIX, addition->name);
    if (stored && !node_record_read(arena, stored, &record, err))
        return false;
    if (addition->addresses.count > 0)
        record.addresses = addition->addresses;
    record.token_id = token.id;
    record.client_certificate = "";
    record.credentials = (struct texts){0};
    if (!check_addresses(&roster, &record, err) ||
        !ask_approver(&roster, set, &record.signer, err) ||
        !check_signer(arena, set, record.signer, err) ||
        !read_server(&roster, set, &server, &record.authority, err))
        return false;
    if (mkdir(addition->folder, 0700) != 0)
        return errno == EEXIST
                   ? error_set(err, "%s exists; remove it, or name a new folder with --into",
                               addition->folder)
                   : error_system(err, "make the folder %s", addition->folder);
    if (join_write_files(addition->folder, &record, &token, &server, err) &&
        store(&roster, &record, stored, &token, err))
        return true;
    (void)file_remove_tree(addition->folder, &(struct error){0});
    return false;
}

bool roster_remove(struct arena *arena, const struct change_set *set, const char *name,
                   struct error *err)
{
    AUTO_ROSTER struct roster roster = {.arena = arena};
    if (!roster_open(&roster, set, err))
        return false;
    if (!find_item(arena, roster.records, NODE_RECORD_PREFIX, name) &&
        !find_item(arena, roster.nodes, "", name))
        return error_set(err, "there is no node %s; `kubectl get nodes` lists them", name);
    return delete_tokens(&roster, name, "", err) &&
           delete_selected(&roster, "delete the node's record",
                           arena_format(arena,
                                        NODE_RECORDS
                                        "?fieldSelector=metadata.name%%3D" NODE_RECORD_PREFIX "%s",
                                        name),
                           err) &&
           delete_selected(&roster, "delete the Node",
                           arena_format(arena, NODES "?fieldSelector=metadata.name%%3D%s", name),
                           err);
}

static bool list_lagging(const struct roster *roster, const struct change_set *set,
                         struct texts *lines, struct error *err)
{
    struct arena *arena = roster->arena;
    const char *authority = NULL;
    const char *signer = "";
    size_t index = 0;
    const json_t *item = NULL;
    if (!change_set_read(set, SCAFFOLD_AUTHORITY ".crt", &authority, err) ||
        (change_set_has(set, SCAFFOLD_NODE_SIGNER ".crt") &&
         !change_set_read(set, SCAFFOLD_NODE_SIGNER ".crt", &signer, err)))
        return false;
    json_array_foreach(json_at(roster->records, "items"), index, item) {
        struct node_record record;
        if (!node_record_read(arena, item, &record, err))
            return false;
        const char *lag = node_record_find_lag(&record, authority, signer);
        if (lag)
            texts_add(arena, lines,
                      arena_format(arena, "%s would be cut off: %s", record.name, lag));
    }
    json_array_foreach(json_at(roster->nodes, "items"), index, item) {
        const char *name = json_text_at(item, "metadata.name");
        if (!find_item(arena, roster->records, NODE_RECORD_PREFIX, name))
            texts_add(
                arena, lines,
                arena_format(arena, "%s may be cut off: `davit node add` did not add it", name));
    }
    return true;
}

bool roster_check_rotation(struct arena *arena, const struct change_set *set, struct error *err)
{
    AUTO_ROSTER struct roster roster = {.arena = arena};
    struct texts lines = {0};
    if (!roster_open(&roster, set, err))
        return error_set(
            err, "cannot tell whether a node would be cut off: %s, or else add --ignore-nodes",
            err->text);
    if (!list_lagging(&roster, set, &lines, err))
        return false;
    FOR_EACH(line, &lines)
        log_error("node %s", *line);
    return lines.count == 0 ||
           error_set(err, "nothing was changed; for each of those nodes, run `davit node add NAME` "
                          "and install its new files, or run `davit node remove NAME`; or else add "
                          "--ignore-nodes");
}
