/* davit's own way in to kube-apiserver.
 *
 * kube-apiserver gets one more serving certificate, made for this run under a name that only davit
 * asks for, and davit trusts that certificate alone. So the server is verified whatever the
 * config's own certificate names, even while that is rotated, and no other process on the port can
 * pass for our child. */
#pragma once

#include "flags/plan.h"
#include "lib/base/digest.h"
#include "lib/net/http.h"
#include "lib/net/pki.h"

#define OWN_SERVER_NAME "apiserver.davit.invalid"

struct companion_secrets {
    const char *token;
    struct identity server;
    int port; /* on loopback, unless its config names one */
};

/* Made for one run, and the same through its reloads. */
struct secrets {
    struct identity server;
    struct identity webhook_client; /* what kube-apiserver shows to the webhook */
    struct identity authorizer;     /* what it is shown when it asks about scopes */
    const char *token;
    struct companion_secrets companions[COMPANION_KINDS];
    struct {
        const char *authority;
        const char *identity; /* a certificate and its key */
    } door;
};

bool credentials_make_secrets(struct arena *arena, struct secrets *secrets, struct error *err);

/* For those that the plan has. */
bool credentials_make_companion_secrets(struct arena *arena, const struct plan *plan,
                                        struct secrets *secrets, struct error *err);

/* kube-apiserver publishes each request-header authority that it has ever had, until that expires.
 * So the door's is kept in `state_folder`, unless that is NULL. */
bool credentials_make_door_secrets(struct arena *arena, const char *state_folder,
                                   struct secrets *secrets, struct error *err);

/* Adds the certificate's flag, and a token file unless nobody needs a token from davit. */
void credentials_plan(struct plan *plan);

/* Adds the files that those flags name, in the plan's arena. */
bool credentials_add_files(const struct plan *plan, const struct secrets *secrets,
                           struct plan_files *files, struct error *err);

/* What `credentials_read_peer` takes from the plan, beyond kube-apiserver's own flags. */
void credentials_digest(const struct plan *plan, struct digest *digest);

/* `slot` counts only behind the front door. */
bool credentials_read_peer(struct arena *arena, const struct plan *plan, int slot,
                           const struct secrets *secrets, struct http_peer *peer,
                           struct error *err);
