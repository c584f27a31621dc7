/* How davit tells that OpenShift's own service CA runs: its signing key is there. */
#pragma once

#include "hooks/common/informer.h"

#define OPERATOR_NAMESPACE "openshift-service-ca"
#define OPERATOR_SECRET "signing-key"
#define OPERATOR_KEY OPERATOR_NAMESPACE "/" OPERATOR_SECRET

extern const struct collection operator_secret;
