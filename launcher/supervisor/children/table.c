#include "launcher/supervisor/children/table.h"

#define DECLARE(role, type) extern const struct child_type type;
#define POINT_AT(role, type) [role] = &(type),
CHILD_TYPES(DECLARE)

const struct child_type *child_type_of(enum role role)
{
    static const struct child_type *const types[] = {CHILD_TYPES(POINT_AT)};
    return types[role == ROLE_SPARE ? ROLE_APISERVER : role];
}
