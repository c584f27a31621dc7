/* What the config says about SCCs: `projectConfig.securityAllocator`. */
#pragma once

#include "admission/plugins/scc/pool.h"
#include "flags/config.h"

#define SCC_ALLOCATOR_FIELD "projectConfig.securityAllocator"

struct scc_settings {
    struct id_pool pool;
    bool grants_restricted; /* to everyone, as OpenShift 3 did */
};

/* It lives in the arena of the findings. */
const struct scc_settings *scc_settings_read(const struct config *config,
                                             struct findings *findings);

/* A text that differs whenever the settings do. */
const char *scc_settings_format(struct arena *arena, const struct scc_settings *settings);
