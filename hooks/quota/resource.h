/* The ClusterResourceQuota API: its names and its CRD. */
#pragma once

#include "hooks/common/crd.h"

#define QUOTA_GROUP "quota.openshift.io"
#define QUOTA_PLURAL "clusterresourcequotas"
#define QUOTA_CRD QUOTA_PLURAL "." QUOTA_GROUP
#define QUOTA_COLLECTION "/apis/" QUOTA_GROUP "/v1/" QUOTA_PLURAL

extern const struct crd_type quota_crd;
