#include "hooks/common/service_ca_operator.h"

const struct collection operator_secret = {
    .watch = {.path = "/api/v1/namespaces/" OPERATOR_NAMESPACE "/secrets",
              .name = OPERATOR_SECRET,
              .metadata_only = true},
    .fields = {"metadata.uid"}};
