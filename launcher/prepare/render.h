/* Has kustomize or Helm make manifests. Each call blocks, and gives YAML in the arena. */
#pragma once

#include "launcher/prepare/binaries.h"

bool render_kustomization(struct arena *arena, const struct binary_settings *binaries,
                          const char *folder, const char **manifests, struct error *err);

struct chart_settings {
    struct texts values;      /* files */
    struct texts assignments; /* as for Helm's --set */
    const char *namespace;
    int kubernetes_minor;
};

/* As Helm would for OpenShift. `chart` is a folder or an archive. */
bool render_chart(struct arena *arena, const struct binary_settings *binaries, const char *chart,
                  const struct chart_settings *settings, const char **manifests, struct error *err);
