/* Kubeconfigs for users, from the authority of a folder that `init` or a test cluster made. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/texts.h"

struct user_request {
    const char *name;
    struct texts groups;
    int days;
    const char *context;
    const char *like; /* a kubeconfig that has the server and its authority; it need not exist */
};

bool user_make_kubeconfig(struct arena *arena, const char *folder,
                          const struct user_request *request, const char **kubeconfig,
                          struct error *err);
