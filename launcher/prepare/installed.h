/* Finds a Kubernetes version by its number, among those that scripts/setup or setup-envtest have
 * installed. */
#pragma once

#include "launcher/prepare/binaries.h"

/* Sets kube-apiserver, and etcd too if that has not been named and the version came with one.
 * `wanted` is like 1.29 or 1.29.4. Of several that fit, the newest is taken. `cache` may be NULL.
 */
bool installed_choose(struct arena *arena, const char *wanted, const char *cache,
                      struct binary_settings *binaries, struct error *err);
