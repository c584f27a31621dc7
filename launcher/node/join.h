/* What a kubelet needs to join: a bootstrap token, and the files that go onto its machine. */
#pragma once

#include "hooks/approver/node_record.h"
#include "lib/net/http.h"

#include <time.h>

/* Where the files are to be installed. kubelet.yaml has it too. */
#define JOIN_FOLDER "/etc/kubernetes/node"
#define JOIN_TOKEN_PREFIX "bootstrap-token-"

struct join_token {
    const char *id;
    const char *secret;
    time_t until;
};

bool join_make_token(struct arena *arena, time_t until, struct join_token *token,
                     struct error *err);

/* A new Secret, by which kube-apiserver knows the token. */
json_t *join_make_secret(const struct join_token *token, const char *node);

/* Writes them into the folder. Of the server it takes the URL and the authority. */
bool join_write_files(const char *folder, const struct node_record *record,
                      const struct join_token *token, const struct http_peer *server,
                      struct error *err);
