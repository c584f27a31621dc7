/* The private folder of one run, for generated files and secrets. Its owner holds a lock on it, so
 * the next run can tell one that a killed davit left behind, and remove it. */
#pragma once

#include "launcher/state/folders.h"
#include "lib/base/error.h"

/* Starts zeroed. */
struct runtime {
    char *path;
    int lock;
    bool base_is_ours;
};

/* Makes the folder that holds those of all runs, and checks that it is safe. */
bool runtime_prepare_base(struct runtime_base base, struct error *err);

bool runtime_create(struct runtime_base base, struct runtime *runtime, struct error *err);

/* Makes or replaces a file of mode 0600. */
bool runtime_write(const struct runtime *runtime, const char *name, const char *text,
                   struct error *err);

void runtime_remove(struct runtime *runtime);

/* kube-apiserver splits the value of --tls-sni-cert-key at a comma or a colon. */
bool runtime_path_is_usable(const char *path);
