/* Puts the plan together. Every command that reads a config goes through here. */
#pragma once

#include "flags/plan.h"
#include "launcher/prepare/binaries.h"
#include "launcher/state/folders.h"

struct plan_settings {
    struct texts configs;
    struct texts apiserver_flags;
    struct texts without; /* the restrictions whose loss is accepted */
    struct binary_settings binaries;
    bool front_door;
    bool is_for_tests;
    bool openshift;           /* for a test cluster: with OpenShift's guards */
    struct texts controllers; /* no item, or just "none", for no controller manager */
    bool scheduler;
    int nodes; /* to simulate; -1 until a test cluster has chosen its default */
};

bool planning_wants(const struct plan_settings *settings, enum companion_kind kind);

/* The pure part: the same config, capabilities and settings always give the same plan. */
struct plan *plan_assemble(struct arena *arena, const struct config *config,
                           const struct capabilities *binary, const struct plan_settings *settings);

struct companion_binary {
    const char *path;
    struct capabilities capabilities;
};

struct planning {
    struct plan *plan;
    const char *apiserver;
    struct capabilities capabilities;
    struct companion_binary companions[COMPANION_KINDS];
    struct capabilities etcd; /* only its version, if it is embedded and has told that */
};

#define AUTO_PLANNING CLEANUP(planning_clear)

/* Loads the config, asks the binary what it must, and plans. It fails only for lack of a usable
 * binary or cache folder: a bad config gives a plan with findings. `planning` starts zeroed and
 * must not move. */
bool planning_run(struct arena *arena, const struct plan_settings *settings,
                  const struct folder_settings *folders, struct planning *planning,
                  struct error *err);

/* The files beside the configs that a plan was made from. With `and_named`, also those that it only
 * names: after a refusal they matter, as a Secret may arrive after the ConfigMap that needs it. */
struct texts planning_sources(struct arena *arena, const struct plan *plan, bool and_named);

void planning_clear(struct planning *planning);
