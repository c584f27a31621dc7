/* Reads and writes Secrets that hold a private key. */
#pragma once

#include "hooks/common/task.h"

/* The decoded value of this key of its data, or "". */
const char *secret_get(struct arena *arena, const json_t *secret, const char *key);
void secret_set(json_t *secret, const char *key, const char *value);

/* A step that creates the Secret, or replaces it if it has a resourceVersion. A task takes it only
 * once. `*refusal` is NULL unless the server refuses this object, and unlike the messages of
 * ensure.h it never quotes the key. */
bool secret_store(struct task *task, const char *namespace, const json_t *secret,
                  const char **refusal);
