#include "hooks/service_ca/secret.h"

#include "hooks/common/reply.h"
#include "lib/base/base64.h"
#include "lib/base/json.h"

#include <string.h>

#define PEM_START "-----BEGIN"
#define ENCODED_PEM_START "LS0tLS1CRUdJT"

const char *secret_get(struct arena *arena, const json_t *secret, const char *key)
{
    AUTO_BUFFER struct buffer bytes = {0};
    const char *encoded = json_string_value(json_object_get(json_at(secret, "data"), key));
    return encoded && base64_decode(encoded, &bytes) ? arena_copy(arena, buffer_text(&bytes)) : "";
}

void secret_set(json_t *secret, const char *key, const char *value)
{
    AUTO_ARENA struct arena arena = {0};
    json_object_set_new(json_open_object(secret, "data"), key,
                        json_string(base64_encode_text(&arena, value)));
}

/* A webhook or a policy may put any part of the object into its message. */
static const char *describe(struct arena *arena, const struct api_reply *reply)
{
    if (!reply_may_quote(reply) && !strstr(reply->failure, PEM_START) &&
        !strstr(reply->failure, ENCODED_PEM_START))
        return reply->failure;
    return arena_format(arena,
                        "the server refuses the Secret (HTTP %d); its message is withheld, as it "
                        "can quote the key",
                        reply->status);
}

bool secret_store(struct task *task, const char *namespace, const json_t *secret,
                  const char **refusal)
{
    struct arena *arena = &task->arena;
    const char *collection = arena_format(arena, "/api/v1/namespaces/%s/secrets", namespace);
    const struct api_reply *reply =
        task_request(task, "store the Secret", api_store_request(arena, collection, secret));
    if (!reply)
        return false;
    enum reply_kind kind = reply_kind(reply);
    *refusal = reply->failure ? describe(arena, reply) : NULL;
    if (reply_is_race(reply))
        return task_repeat(task, *refusal);
    if (kind == REPLY_TERMINATING)
        return task_pause(task);
    return kind == REPLY_DONE || kind == REPLY_REFUSED || task_fail(task, "%s", *refusal);
}
