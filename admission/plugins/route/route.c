#include "admission/plugins/route/route.h"

#include <string.h>

enum {
    MAX_LABEL_BYTES = 63,
};

const struct guard_rule route_rules[] = {
    {ROUTE_GROUP, ROUTE_PLURAL, OPERATION_CREATE | OPERATION_UPDATE}, {0}};

const char *const route_pem_fields[] = {"certificate", "key", "caCertificate",
                                        "destinationCACertificate", NULL};

const char *route_domain(const struct guard_set *guards)
{
    const struct host_assignment *settings = guards->entries[GUARD_ROUTE_HOST].settings;
    return settings ? settings->domain : DEFAULT_ROUTE_DOMAIN;
}

bool route_has_long_label(const char *name)
{
    size_t length = 0;
    for (; *name && length <= MAX_LABEL_BYTES; name++)
        length = *name == '.' ? 0 : length + 1;
    return length > MAX_LABEL_BYTES;
}
