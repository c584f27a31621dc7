#include "admission/plugins/request.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

const char *operation_name(enum operation operation)
{
    static const char *const names[] = {[OPERATION_CREATE] = "CREATE",
                                        [OPERATION_UPDATE] = "UPDATE",
                                        [OPERATION_DELETE] = "DELETE",
                                        [OPERATION_CONNECT] = "CONNECT"};
    return names[operation];
}

bool guard_request_read(const json_t *review, struct guard_request *request, struct error *err)
{
    struct guard_request read = {
        .group = json_text_at(review, "resource.group"),
        .resource = json_text_at(review, "resource.resource"),
        .subresource = json_text_at(review, "subResource"),
        .namespace = json_text_at(review, "namespace"),
        .name = json_text_at(review, "name"),
        .user = json_at(review, "userInfo"),
        .object = json_at(review, "object"),
        .old_object = json_at(review, "oldObject"),
    };
    for (enum operation each = OPERATION_CREATE; each <= OPERATION_CONNECT; each <<= 1)
        if (text_equal(json_text_at(review, "operation"), operation_name(each)))
            read.operation = each;
    if (!read.operation || *read.resource == '\0' || !json_is_object(read.user))
        return error_set(err, "the review lacks its operation, its resource or its user");
    if ((read.operation & (OPERATION_CREATE | OPERATION_UPDATE) && !json_is_object(read.object)) ||
        (read.operation == OPERATION_UPDATE && !json_is_object(read.old_object)))
        return error_set(err, "the review lacks its object or its old object");
    *request = read;
    return true;
}

const char *access_review_project(const json_t *spec)
{
    const json_t *asked = json_at(spec, "resourceAttributes");
    const char *name = json_text_at(asked, "name");
    bool is_project = text_equal(json_text_at(asked, "group"), PROJECT_GROUP) &&
                      text_equal(json_text_at(asked, "resource"), "projects") &&
                      *json_text_at(asked, "subresource") == '\0' &&
                      *json_text_at(asked, "namespace") == '\0';
    return is_project && *name &&
                   name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] == '\0'
               ? name
               : NULL;
}

bool guard_request_read_access(json_t *spec, struct guard_request *request, struct error *err)
{
    if (json_is_object(json_at(spec, "resourceAttributes")) ==
        json_is_object(json_at(spec, "nonResourceAttributes")))
        return error_set(err, "the review must have one kind of attributes");
    const char *project = access_review_project(spec);
    *request = (struct guard_request){
        .group = "",
        .resource = "",
        .subresource = "",
        .namespace = project ? project : json_text_at(spec, "resourceAttributes.namespace"),
        .name = "",
        .object = spec};
    return true;
}
