#include "hooks/approver/node_record.h"

#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/address.h"
#include "lib/net/pem.h"

#include <string.h>

#define VERSION "1"

enum {
    MAX_NAME_BYTES = 63
};

bool node_record_is_name(const char *name)
{
    return address_is_dns_name(name) && strlen(name) <= MAX_NAME_BYTES;
}

bool node_record_read(struct arena *arena, const json_t *object, struct node_record *record,
                      struct error *err)
{
    const char *stored_name = json_text_at(object, "metadata.name");
    const char *name = text_after(stored_name, NODE_RECORD_PREFIX);
    if (!name || !text_equal(json_text_at(object, "data.version"), VERSION))
        return error_set(err,
                         "ConfigMap kube-system/%s has a format that this davit does not know; use "
                         "the davit that made it",
                         stored_name);
    *record = (struct node_record){
        .name = name,
        .addresses = texts_split(arena, json_text_at(object, "data.addresses"), ","),
        .token_id = json_text_at(object, "data.token-id"),
        .authority = json_text_at(object, "data.authority"),
        .signer = json_text_at(object, "data.signer"),
        .client_certificate = json_text_at(object, "data.client-certificate"),
        .serving_certificate = json_text_at(object, "data.serving-certificate"),
        .credentials = texts_split(arena, json_text_at(object, "data.credentials"), ",")};
    return true;
}

json_t *node_record_write(const struct node_record *record, const json_t *stored)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *object = stored ? json_deep_copy(stored) : json_object();
    json_t *metadata = json_open_object(object, "metadata");
    json_object_set_new(metadata, "name", json_sprintf(NODE_RECORD_PREFIX "%s", record->name));
    json_object_set_new(json_open_object(metadata, "labels"), NODE_RECORD_LABEL,
                        json_string(record->name));
    json_object_set_new(
        object, "data",
        json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:s, s:s}", "version", VERSION, "addresses",
                  texts_join(&arena, &record->addresses, ","), "token-id", record->token_id,
                  "authority", record->authority, "signer", record->signer, "client-certificate",
                  record->client_certificate, "serving-certificate", record->serving_certificate,
                  "credentials", texts_join(&arena, &record->credentials, ",")));
    return object;
}

const char *node_record_find_lag(const struct node_record *record, const char *authority,
                                 const char *signer)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts authorities = pem_split(&arena, authority);
    if (authorities.count == 0 || !text_equal(record->authority, authorities.items[0]))
        return "it trusts only the old authority";
    if (!*record->client_certificate)
        return "its kubelet has not started with the new files";
    if (!pem_is_signed_by(record->client_certificate, signer))
        return "its client certificate is from the old signer";
    return pem_is_signed_by(record->serving_certificate, signer)
               ? NULL
               : "it has no serving certificate from the new signer";
}
