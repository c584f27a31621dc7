#include "lib/kube/kubeconfig.h"

#include "lib/base/base64.h"
#include "lib/base/emit.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/net/address.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct texts kubeconfig_paths(struct arena *arena, const char *given)
{
    struct texts paths =
        given ? texts_of(arena, given) : texts_split(arena, getenv("KUBECONFIG"), ":");
    if (paths.count == 0 && text_is_set(getenv("HOME")))
        texts_add(arena, &paths, path_resolve(arena, getenv("HOME"), ".kube/config"));
    return paths;
}

bool kubeconfig_load(struct arena *arena, const char *path, struct documents *documents,
                     const struct node **root, struct error *err)
{
    static const char *const sections[] = {"clusters", "contexts", "users"};
    const struct node *found = NULL;
    *documents = (struct documents){0};
    if ((access(path, F_OK) == 0 || errno != ENOENT) &&
        (!document_read(arena, path_absolute(arena, path), documents, err) ||
         !document_single(documents, &found, err)))
        return false;
    if (found && found->kind != NODE_MAPPING)
        return error_set(err, "%s holds %s, not a kubeconfig", path, node_describe(found));
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const struct node *list = node_get(found, sections[i]);
        if (list && list->kind != NODE_NULL && list->kind != NODE_LIST)
            return error_set(err, "%s:%d: %s must be a list, not %s", path, list->line, sections[i],
                             node_describe(list));
    }
    *root = found;
    return true;
}

bool kubeconfigs_load(struct arena *arena, struct texts paths, struct kubeconfigs *files,
                      struct error *err)
{
    *files = (struct kubeconfigs){.paths = paths};
    FOR_EACH(path, &paths) {
        struct documents documents;
        const struct node *root = NULL;
        if (!kubeconfig_load(arena, *path, &documents, &root, err))
            return false;
        if (root)
            LIST_APPEND(arena, &files->roots, root);
    }
    return true;
}

const struct node *kubeconfig_entry(const struct node *root, const char *section, const char *name)
{
    const struct node *list = node_get(root, section);
    for (size_t i = 0; name && list && i < list->count; i++)
        if (text_equal(node_text(node_get(list->items[i].value, "name")), name))
            return list->items[i].value;
    return NULL;
}

struct texts kubeconfigs_contexts(struct arena *arena, const struct kubeconfigs *files)
{
    struct texts names = {0};
    FOR_EACH(root, &files->roots) {
        const struct node *list = node_get(*root, "contexts");
        for (size_t i = 0; list && i < list->count; i++) {
            const char *name = node_text(node_get(list->items[i].value, "name"));
            if (name)
                texts_add(arena, &names, name);
        }
    }
    return names;
}

bool kubeconfigs_current(const struct kubeconfigs *files, const char **name, struct error *err)
{
    FOR_EACH(root, &files->roots) {
        *name = node_text(node_get(*root, "current-context"));
        if (text_is_set(*name))
            return true;
    }
    if (files->roots.count == 0)
        return error_set(err, "%s is missing or empty",
                         files->paths.count > 0 ? files->paths.items[0] : "~/.kube/config");
    const struct node *first = files->roots.items[0];
    return error_set(err, "%s:%d: current-context is not set; name one of the contexts",
                     first->source->name, first->line);
}

/* The body of the entry called `name` in a list such as "users", whose bodies are under "user". */
static bool find_body(const struct kubeconfigs *files, const char *kind, const char *name,
                      const struct node **body, struct error *err)
{
    AUTO_FREE char *section = memory_format("%ss", kind);
    FOR_EACH(root, &files->roots) {
        const struct node *entry = kubeconfig_entry(*root, section, name);
        *body = node_get(entry, kind);
        if (node_is(*body, NODE_MAPPING))
            return true;
        *body = entry; /* which has no settings, but a line */
        if (entry)
            return true;
    }
    const struct node *first = files->roots.count > 0 ? files->roots.items[0] : NULL;
    const struct node *place = node_get(first, section) ? node_get(first, section) : first;
    return error_set(err, "%s:%d: %s has no entry named \"%s\"; add it, or correct the name",
                     place ? place->source->name : "kubeconfig", place ? place->line : 1, section,
                     name ? name : "");
}

static bool refuse(const struct node *place, const char *reason, struct error *err)
{
    return error_set(err, "%s:%d: %s", place->source->name, place->line, reason);
}

/* Reads something that is given inline or else as a file. Leaves `*content` if it is neither. */
static bool read_part(struct arena *arena, const struct node *inline_value, bool is_base64,
                      const struct node *file, const char **content, struct error *err)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (inline_value && text_is_set(node_text(inline_value))) {
        if (!is_base64)
            buffer_add_text(&bytes, inline_value->text);
        else if (!base64_decode(inline_value->text, &bytes))
            return error_set(err, "%s:%d: the data is not base64; was it cut short?",
                             inline_value->source->name, inline_value->line);
    } else if (!text_is_set(node_text(file))) {
        return true;
    } else if (!file_read(path_resolve(arena, file->source->folder, file->text), &bytes, err)) {
        return error_prefix(err, "%s:%d", file->source->name, file->line);
    }
    *content =
        is_base64 ? arena_copy(arena, buffer_text(&bytes)) : text_trim(arena, buffer_text(&bytes));
    return true;
}

static bool read_user(struct arena *arena, const struct node *user, struct http_peer *peer,
                      struct error *err)
{
    const struct node *token_file = node_get(user, "tokenFile");
    const struct node *token = node_is_empty(token_file) ? node_get(user, "token") : NULL;
    peer->certificate = peer->key = peer->token = NULL;
    if (!read_part(arena, node_get(user, "client-certificate-data"), true,
                   node_get(user, "client-certificate"), &peer->certificate, err) ||
        !read_part(arena, node_get(user, "client-key-data"), true, node_get(user, "client-key"),
                   &peer->key, err) ||
        !read_part(arena, token, false, token_file, &peer->token, err))
        return false;
    if (!peer->certificate != !peer->key)
        return refuse(user, "a client certificate and its key go together; set both", err);
    if (peer->token && text_has_control(peer->token))
        return refuse(user, "the token holds a line break or other control character", err);
    peer->token = text_is_set(peer->token) ? peer->token : NULL;
    return true;
}

static bool read_cluster(struct arena *arena, const struct node *cluster, struct http_peer *peer,
                         struct error *err)
{
    const char *server = node_text(node_get(cluster, "server"));
    const char *name = node_text(node_get(cluster, "tls-server-name"));
    const char *proxy = node_text(node_get(cluster, "proxy-url"));
    bool is_insecure = false;
    struct url url;
    if (server && !strstr(server, "://"))
        server = arena_format(arena, "https://%s", server);
    if (!server || !address_parse_http_url(arena, server, &url))
        return refuse(cluster, "server is not a URL like https://api.example.com:6443", err);
    if (text_parse_bool(node_text(node_get(cluster, "insecure-skip-tls-verify")), &is_insecure) &&
        is_insecure)
        return refuse(cluster,
                      "davit always verifies TLS; replace insecure-skip-tls-verify with "
                      "certificate-authority",
                      err);
    if (text_is_set(name) && !address_is_name(name) && !address_is_ip(name))
        return refuse(cluster, "tls-server-name is not a host's name", err);

    struct address verified = url.address;
    if (text_is_set(name) && text_equal(url.scheme, "https")) {
        verified = (struct address){name, url.address.port ? url.address.port : 443};
        peer->host = address_format(arena, url.address);
        peer->dial = address_format(arena, (struct address){url.address.host, verified.port});
    }
    size_t length = strcspn(url.path, "?#");
    while (length > 0 && url.path[length - 1] == '/')
        length--;
    peer->url = arena_format(arena, "%s://%s%.*s", url.scheme, address_format(arena, verified),
                             (int)length, url.path);
    peer->proxy = text_is_set(proxy) ? proxy : NULL;
    peer->obeys_proxy_variables = !address_is_loopback(url.address.host);
    return read_part(arena, node_get(cluster, "certificate-authority-data"), true,
                     node_get(cluster, "certificate-authority"), &peer->authority, err);
}

/* To pass over one of these would be to ask as someone other than the user meant. */
static bool check_supported(const struct node *user, struct error *err)
{
    static const char *const keys[] = {"as", "as-groups", "as-uid", "auth-provider", "username"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        AUTO_FREE char *reason =
            memory_format("`%s` is not supported; use a certificate, a token or exec", keys[i]);
        if (!node_is_empty(node_get(user, keys[i])))
            return refuse(node_get(user, keys[i]), reason, err);
    }
    return true;
}

bool kubeconfigs_read_context(struct arena *arena, const struct kubeconfigs *files,
                              const char *name, struct kubeconfig_context *context,
                              struct error *err)
{
    const struct node *body = NULL;
    const struct node *user = NULL;
    struct kubeconfig_context found = {0};
    if (!find_body(files, "context", name, &body, err) ||
        !find_body(files, "cluster", node_text(node_get(body, "cluster")), &found.cluster, err) ||
        !read_cluster(arena, found.cluster, &found.peer, err))
        return false;
    const char *user_name = node_text(node_get(body, "user"));
    /* As with kubectl, no credential goes over plain HTTP. */
    if (text_is_set(user_name) && text_after(found.peer.url, "https:") &&
        (!find_body(files, "user", user_name, &user, err) || !check_supported(user, err) ||
         !read_user(arena, user, &found.peer, err)))
        return false;
    if (!found.peer.token && !found.peer.key && node_is(node_get(user, "exec"), NODE_MAPPING))
        found.plugin = node_get(user, "exec");
    found.namespace =
        node_is_empty(node_get(body, "namespace")) ? NULL : node_text(node_get(body, "namespace"));
    *context = found;
    return true;
}

bool kubeconfig_read_credential(struct arena *arena, const char *path, struct http_peer *peer,
                                struct error *err)
{
    struct kubeconfigs files;
    struct http_peer found = *peer;
    const char *current = NULL;
    const struct node *context = NULL;
    const struct node *user = NULL;
    if (access(path, F_OK) != 0)
        return error_system(err, "read %s", path);
    if (!kubeconfigs_load(arena, texts_of(arena, path), &files, err) ||
        !kubeconfigs_current(&files, &current, err) ||
        !find_body(&files, "context", current, &context, err) ||
        !find_body(&files, "user", node_text(node_get(context, "user")), &user, err) ||
        !read_user(arena, user, &found, err))
        return false;
    if (!found.certificate && !found.token)
        return refuse(user, "the current user has no client certificate and no token", err);
    *peer = found;
    return true;
}

bool kubeconfig_read_user(struct arena *arena, const char *path, const char *name,
                          struct http_peer *peer, struct error *err)
{
    struct kubeconfigs files;
    const struct node *user = NULL;
    return kubeconfigs_load(arena, texts_of(arena, path), &files, err) &&
           find_body(&files, "user", name, &user, err) && read_user(arena, user, peer, err);
}

const char *kubeconfig_format(struct arena *arena, const char *name, const struct http_peer *peer)
{
    json_t *cluster =
        json_pack("{s:s, s:s*, s:s*}", "server", peer->url, "tls-server-name", peer->host,
                  "certificate-authority-data", base64_encode_text(arena, peer->authority));
    json_t *user = json_pack("{s:s*, s:s*, s:s*}", "client-certificate-data",
                             base64_encode_text(arena, peer->certificate), "client-key-data",
                             base64_encode_text(arena, peer->key), "token", peer->token);
    json_t *context = json_pack("{s:s, s:s}", "cluster", name, "user", name);
    json_auto_t *config =
        json_pack("{s:s, s:s, s:s}", "apiVersion", "v1", "kind", "Config", "current-context", name);
    json_object_set_new(config, "clusters",
                        json_pack("[{s:s, s:o}]", "name", name, "cluster", cluster));
    json_object_set_new(config, "contexts",
                        json_pack("[{s:s, s:o}]", "name", name, "context", context));
    json_object_set_new(config, "users", json_pack("[{s:s, s:o}]", "name", name, "user", user));
    return emit_json(arena, config);
}
