/* Who may use an SCC for a pod: its service account, or else the user who asks. */
#pragma once

#include "admission/plugins/facts.h"
#include "admission/plugins/scc/constraint.h"

enum scc_user {
    SCC_USER_UNKNOWN,
    SCC_USER_NOBODY,
    SCC_USER_SERVICE_ACCOUNT,
    SCC_USER_REQUESTER,
};

/* Each is a UserInfo. */
struct scc_users {
    const struct facts *facts;
    const json_t *service_account; /* NULL if the pod names none */
    const json_t *requester;
};

/* A new UserInfo, or NULL if the pod names no service account. */
json_t *scc_make_service_account(const char *namespace, const json_t *pod);

enum scc_user scc_find_user(const struct scc *scc, const struct scc_users *users,
                            enum freshness freshness);
