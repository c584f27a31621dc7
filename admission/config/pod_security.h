/* Checks the levels in a PodSecurity config. OpenShift's own default config holds placeholders
 * there, which its operator replaces, so a copied config often still has them. */
#pragma once

#include "flags/setting.h"

void pod_security_check(struct findings *findings, const struct setting *configuration);
