/* What kube-apiserver does to a pod before a guard sees it, as far as a guard reads that. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The volume that the ServiceAccount plugin adds. */
#define TOKEN_VOLUME "kube-api-access"

void pod_defaults_apply(json_t *pod);

/* After that. `account` is the pod's ServiceAccount, or NULL if it is not known. */
void pod_defaults_mount_token(json_t *pod, const json_t *account);
