#include "launcher/prepare/credentials.h"

#include "admission/plugins/table.h"
#include "flags/companion.h"
#include "launcher/state/state_folder.h"
#include "lib/base/file.h"
#include "lib/base/path.h"
#include "lib/kube/kubeconfig.h"
#include "lib/net/pem.h"
#include "lib/net/port.h"
#include "patches/front_door/plan.h"

#include <string.h>

#define CERTIFICATE_FILE "davit.crt"
#define KEY_FILE "davit.key"
#define TOKEN_FILE "tokens.csv"

/* Most die with the run, but none must expire during one. */
enum {
    LIFE_DAYS = 100 * 365
};

static const char *loopback_kubeconfig(const struct plan *plan)
{
    return setting_text(config_field(plan->config, "masterClients.openshiftLoopbackKubeConfig"));
}

static bool needs_tokens(const struct plan *plan)
{
    return !loopback_kubeconfig(plan) || plan->wants_companion[COMPANION_CONTROLLERS] ||
           plan->wants_companion[COMPANION_SCHEDULER];
}

void credentials_plan(struct plan *plan)
{
    struct origin origin = {.path = "davit: how it knows its own server"};
    struct values *certificates = &plan_open_flag(plan, "tls-sni-cert-key", origin)->values;
    LIST_APPEND(plan->arena, certificates,
                {RUNTIME_PLACEHOLDER "/" CERTIFICATE_FILE "," RUNTIME_PLACEHOLDER "/" KEY_FILE
                                     ":" OWN_SERVER_NAME,
                 origin, true});
    if (!needs_tokens(plan))
        return;

    const struct value *user_tokens = plan_value(plan, "token-auth-file");
    origin.path = "davit: its own credential";
    if (user_tokens) {
        plan->user_tokens = *user_tokens;
        origin.path =
            arena_format(plan->arena, "davit: its own credential, added to %s from %s",
                         user_tokens->text, origin_format(plan->arena, user_tokens->origin));
    }
    struct values *tokens = &plan_open_flag(plan, "token-auth-file", origin)->values;
    *tokens = (struct values){0};
    LIST_APPEND(plan->arena, tokens, {RUNTIME_PLACEHOLDER "/" TOKEN_FILE, origin, true});
}

bool credentials_make_secrets(struct arena *arena, struct secrets *secrets, struct error *err)
{
    struct certificate_request server = {.common_name = OWN_SERVER_NAME,
                                         .hosts = texts_of(arena, OWN_SERVER_NAME),
                                         .uses = USE_SERVER,
                                         .days = LIFE_DAYS};
    struct certificate_request client = {
        .common_name = "kube-apiserver", .uses = USE_CLIENT, .days = LIFE_DAYS};
    struct certificate_request authorizer = {.common_name = AUTHORIZER_NAME,
                                             .hosts = texts_of(arena, AUTHORIZER_NAME),
                                             .uses = USE_SERVER,
                                             .days = LIFE_DAYS};
    return pki_issue(arena, &authorizer, &secrets->authorizer, err) &&
           pki_issue(arena, &server, &secrets->server, err) &&
           pki_issue(arena, &client, &secrets->webhook_client, err) &&
           pki_make_token(arena, &secrets->token, err);
}

bool credentials_make_companion_secrets(struct arena *arena, const struct plan *plan,
                                        struct secrets *secrets, struct error *err)
{
    struct certificate_request server = {.common_name = COMPANION_SERVER_NAME,
                                         .hosts = texts_of(arena, COMPANION_SERVER_NAME),
                                         .uses = USE_SERVER,
                                         .days = LIFE_DAYS};
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++) {
        struct companion_secrets *own = &secrets->companions[kind];
        if (plan->wants_companion[kind] &&
            (!pki_make_token(arena, &own->token, err) ||
             !pki_issue(arena, &server, &own->server, err) || !port_reserve(&own->port, err)))
            return false;
    }
    return true;
}

static bool read_door_authority(struct arena *arena, const char *path, struct identity *authority,
                                struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!file_read(path, &text, err))
        return false;
    const char *key = strstr(buffer_text(&text), "-----BEGIN EC PRIVATE KEY");
    if (!key || !pem_key_matches(text.data, key))
        return error_set(err, "%s is damaged; remove it, and a new one is made", path);
    *authority = (struct identity){arena_slice(arena, text.data, (size_t)(key - text.data)),
                                   arena_copy(arena, key)};
    return true;
}

bool credentials_make_door_secrets(struct arena *arena, const char *state_folder,
                                   struct secrets *secrets, struct error *err)
{
    const char *path = state_folder ? path_resolve(arena, state_folder, DOOR_AUTHORITY_FILE) : NULL;
    struct identity authority;
    struct identity door;
    struct certificate_request signer = {
        .common_name = DOOR_NAME "-ca", .uses = USE_AUTHORITY, .days = LIFE_DAYS};
    struct certificate_request client = {
        .common_name = DOOR_NAME, .uses = USE_CLIENT, .days = LIFE_DAYS, .issuer = &authority};
    bool is_kept = path && file_is_regular(path);
    if (is_kept ? !read_door_authority(arena, path, &authority, err)
                : !pki_issue(arena, &signer, &authority, err))
        return false;
    if ((path && !is_kept &&
         !file_rewrite(path, arena_format(arena, "%s%s", authority.certificate, authority.key),
                       err)) ||
        !pki_issue(arena, &client, &door, err))
        return false;
    secrets->door.authority = authority.certificate;
    secrets->door.identity = arena_format(arena, "%s%s", door.certificate, door.key);
    return true;
}

bool credentials_add_files(const struct plan *plan, const struct secrets *secrets,
                           struct plan_files *files, struct error *err)
{
    LIST_APPEND(plan->arena, files, {CERTIFICATE_FILE, secrets->server.certificate});
    LIST_APPEND(plan->arena, files, {KEY_FILE, secrets->server.key});
    if (!needs_tokens(plan))
        return true;
    /* The user's lines come first, so that a complaint about one has the right line number. */
    AUTO_BUFFER struct buffer lines = {0};
    if (plan->user_tokens.text && !file_read(plan->user_tokens.text, &lines, err))
        return false;
    if (!loopback_kubeconfig(plan))
        buffer_format(&lines, "\n%s," OWN_USER "," OWN_UID "," OWN_GROUP "\n", secrets->token);
    for (enum companion_kind kind = 0; kind < COMPANION_KINDS; kind++)
        if (plan->wants_companion[kind])
            buffer_format(&lines, "\n%s,%s,%s\n", secrets->companions[kind].token,
                          companion_user(kind), companion_program(kind));
    LIST_APPEND(plan->arena, files, {TOKEN_FILE, arena_copy(plan->arena, lines.data)});
    return true;
}

void credentials_digest(const struct plan *plan, struct digest *digest)
{
    digest_add(digest, "the loopback kubeconfig", loopback_kubeconfig(plan));
}

bool credentials_read_peer(struct arena *arena, const struct plan *plan, int slot,
                           const struct secrets *secrets, struct http_peer *peer, struct error *err)
{
    struct address address = address_to_dial(plan_serving_address(plan));
    const char *kubeconfig = loopback_kubeconfig(plan);
    if (plan->door.wanted)
        address.host = plan->door.slots[slot];
    *peer = (struct http_peer){
        .url = arena_format(arena, "https://" OWN_SERVER_NAME ":%d", address.port),
        .dial = address_format(arena, address),
        .authority = secrets->server.certificate,
        .token = secrets->token,
    };
    FILE_CALL(kubeconfig);
    return !kubeconfig || kubeconfig_read_credential(arena, kubeconfig, peer, err);
}
