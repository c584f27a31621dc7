#include "hooks/common/reply.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <string.h>

/* RBAC and admission both give the reason Forbidden, but only RBAC names the user. */
static enum reply_kind sort_forbidden(const struct api_reply *reply)
{
    const json_t *cause = json_array_get(json_at(reply->object, "details.causes"), 0);
    if (text_equal(json_text_at(cause, "reason"), "NamespaceTerminating"))
        return REPLY_TERMINATING;
    return strcasestr(reply->failure, "forbidden: user \"") ? REPLY_FORBIDDEN : REPLY_REFUSED;
}

/* A webhook that fails, or a range with no room, gives the reason InternalError. The server gives
 * none for an object that does not fit its schema, and none for etcd's errors, which it passes on
 * in etcd's words. Either kind is tried again, so this only decides whether readiness waits. */
static enum reply_kind sort_internal(const struct api_reply *reply)
{
    const char *message = json_text_at(reply->object, "message");
    if (text_equal(json_text_at(reply->object, "reason"), "InternalError"))
        return REPLY_REFUSED;
    bool is_of_storage = *message == '\0' || text_after(message, "etcdserver:") ||
                         text_after(message, "rpc error:") || text_after(message, "context ");
    return is_of_storage && !strstr(message, "large") ? REPLY_FAILED : REPLY_REFUSED;
}

enum reply_kind reply_kind(const struct api_reply *reply)
{
    if (!reply->failure)
        return REPLY_DONE;
    /* A webhook may deny with any code. davit's own also asks for another try, with a time. */
    if (text_after(json_text_at(reply->object, "message"), "admission webhook \"") &&
        reply->retry_after_ms == 0)
        return REPLY_REFUSED;
    switch (reply->status) {
    case 401:
        return REPLY_FAILED;
    case 403:
        return sort_forbidden(reply);
    case 404:
        return REPLY_ABSENT;
    case 409:
        return REPLY_CONFLICT;
    case 429:
        return REPLY_BUSY;
    case 500:
        return sort_internal(reply);
    case 503:
        return REPLY_UNAVAILABLE;
    default:
        return reply->status >= 300 && reply->status < 500 ? REPLY_REFUSED : REPLY_FAILED;
    }
}

bool reply_is_race(const struct api_reply *reply)
{
    return reply_kind(reply) == REPLY_CONFLICT || reply_kind(reply) == REPLY_ABSENT;
}

bool reply_lacks_kind(const struct api_reply *reply)
{
    return reply_kind(reply) == REPLY_ABSENT &&
           *json_text_at(reply->object, "details.name") == '\0';
}

bool reply_may_quote(const struct api_reply *reply)
{
    bool is_unexplained = reply->status == 500 && *json_text_at(reply->object, "reason") == '\0';
    return reply->status == 400 || reply->status == 422 ||
           (is_unexplained && reply_kind(reply) == REPLY_REFUSED);
}

bool reply_finds_nothing(const struct api_reply *reply)
{
    return reply->status == 404 || reply->status == 400;
}
