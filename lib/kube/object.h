/* The parts that all Kubernetes objects share. */
#pragma once

#include "lib/base/arena.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* The item of status.conditions with this type, or NULL; and whether its status is True. */
const json_t *object_condition(const json_t *object, const char *type);
bool object_condition_holds(const json_t *object, const char *type);

/* Its value, or NULL. */
const char *object_annotation(const json_t *object, const char *key);

/* An object's resourceVersion, which is etcd's revision; 0 for NULL. */
int64_t object_version(const json_t *object);

/* The path of the collection that an object of davit's own belongs in. The plural is a guess. */
const char *object_collection(struct arena *arena, const json_t *object);

/* These return new references. The Event takes over `involved`. */
json_t *object_new_uid(void);
json_t *object_time_now(bool with_microseconds);
json_t *object_new_event(const char *name, json_t *involved, const char *type, const char *reason,
                         const char *message);
