/* Finds the clusters that `davit get` is to ask, among test clusters and kubeconfig contexts. */
#pragma once

#include "launcher/get/fetch.h"
#include "launcher/state/folders.h"

struct target_settings {
    const struct folder_settings *folders;
    const char *kubeconfig; /* these two may be NULL */
    const char *context;
    struct texts names; /* none for every test cluster */
    bool wants_hub;     /* the context alone, whose members `names` then picks from */
};

/* A name that is unknown or badly set up is a source that has failed, so that the others still
 * show. */
bool targets_choose(struct arena *arena, const struct target_settings *settings,
                    struct sources *sources, struct error *err);
