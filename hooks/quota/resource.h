/* The ClusterResourceQuota API: its names and its CRD. */
#pragma once

#include "hooks/common/crd.h"

#define QUOTA_GROUP "quota.openshift.io"
#define QUOTA_PLURAL "clusterresourcequotas"
#define QUOTA_CRD QUOTA_PLURAL "." QUOTA_GROUP
#define QUOTA_COLLECTION "/apis/" QUOTA_GROUP "/v1/" QUOTA_PLURAL
#define APPLIED_KIND "AppliedClusterResourceQuota"
#define APPLIED_PLURAL "appliedclusterresourcequotas"

extern const struct crd_type quota_crd;
extern const struct crd_type applied_quota_crd;
