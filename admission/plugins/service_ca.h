/* The names that the ServiceCA guard and its hook share. */
#pragma once

#define SERVICE_CA_HOOK "openshift.io-service-ca"

/* The ConfigMap of every namespace, and the key under which any ConfigMap gets the bundle. */
#define SERVICE_CA_CONFIG_MAP "openshift-service-ca.crt"
#define SERVICE_CA_KEY "service-ca.crt"
