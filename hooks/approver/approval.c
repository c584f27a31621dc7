#include "hooks/approver/approval.h"

#include "lib/base/base64.h"
#include "lib/base/json.h"
#include "lib/base/text.h"
#include "lib/net/pem.h"

#include <string.h>

#define CLIENT_SIGNER "kubernetes.io/kube-apiserver-client-kubelet"
#define SERVING_SIGNER "kubernetes.io/kubelet-serving"
#define NODE_GROUP "system:nodes"
#define NODE_USER "system:node:"
#define TOKEN_USER "system:bootstrap:"
#define CREDENTIAL_KEY "authentication.kubernetes.io/credential-id"

enum {
    MAX_CREDENTIALS = 8
};

static bool is_serving(const json_t *csr)
{
    return text_equal(json_text_at(csr, "spec.signerName"), SERVING_SIGNER);
}

bool approval_concerns(const json_t *csr)
{
    return is_serving(csr) || text_equal(json_text_at(csr, "spec.signerName"), CLIENT_SIGNER);
}

/* "" unless it is all ASCII, as PEM is. */
static const char *decode(struct arena *arena, const char *encoded)
{
    AUTO_BUFFER struct buffer bytes = {0};
    if (!base64_decode(encoded, &bytes))
        return "";
    const char *text = buffer_text(&bytes);
    for (size_t i = 0; i < bytes.length; i++)
        if (text[i] == '\0' || (unsigned char)text[i] > '~')
            return "";
    return arena_copy(arena, text);
}

static bool read_request(struct arena *arena, const json_t *csr, struct signing_request *request,
                         struct error *err)
{
    return pem_read_request(arena, decode(arena, json_text_at(csr, "spec.request")), request, err);
}

/* What follows the prefix in the name of whoever asks, if that user is in the group; or NULL. */
static const char *find_asker(const json_t *csr, const char *prefix, const char *group)
{
    return json_array_has_text(json_at(csr, "spec.groups"), group)
               ? text_after(json_text_at(csr, "spec.username"), prefix)
               : NULL;
}

const char *approval_find_node(struct arena *arena, const json_t *csr)
{
    struct signing_request request = {0};
    struct error err;
    const char *name = find_asker(csr, NODE_USER, NODE_GROUP);
    if (!name && read_request(arena, csr, &request, &err))
        name = text_after(request.common_name, NODE_USER);
    return name && node_record_is_name(name) ? name : NULL;
}

static bool check_usages(struct arena *arena, const json_t *csr, struct error *err)
{
    const char *purpose = is_serving(csr) ? "server auth" : "client auth";
    struct texts usages = json_to_texts(arena, json_at(csr, "spec.usages"));
    FOR_EACH(usage, &usages)
        if (!text_equal(*usage, purpose) && !text_equal(*usage, "digital signature") &&
            !text_equal(*usage, "key encipherment"))
            return error_set(err, "it asks for the usage \"%.40s\"", *usage);
    return (texts_has(&usages, purpose) && texts_has(&usages, "digital signature")) ||
           error_set(err, "it must ask for the usages \"digital signature\" and \"%s\"", purpose);
}

static bool check_hosts(const json_t *csr, const struct signing_request *request,
                        const struct node_record *record, struct error *err)
{
    bool has_hosts = request->names.count + request->addresses.count > 0;
    if (has_hosts != is_serving(csr))
        return error_set(err, has_hosts ? "a client certificate may name no host"
                                        : "a serving certificate must name a host");
    FOR_EACH(name, &request->names)
        if (!text_equal(*name, record->name))
            return error_set(err, "%.253s is not the name of node %s", *name, record->name);
    FOR_EACH(address, &request->addresses)
        if (!texts_has(&record->addresses, *address))
            return error_set(err,
                             "%s is not an address of node %s; if it should be, run `davit node "
                             "add` again with --address",
                             *address, record->name);
    return true;
}

/* `token` is NULL if the node of the record asks itself. */
static bool check_request(struct arena *arena, const json_t *csr, const char *token,
                          const struct node_record *record, struct error *err)
{
    struct signing_request request = {0};
    if (!read_request(arena, csr, &request, err))
        return error_prefix(err, "spec.request");
    if (!record || !text_equal(text_after(request.common_name, NODE_USER), record->name) ||
        (token && (!*token || !text_equal(token, record->token_id))))
        return error_set(err, "%.100s may not ask for the name %.100s",
                         json_text_at(csr, "spec.username"), request.common_name);
    if (token && is_serving(csr))
        return error_set(err, "a token may ask only for a client certificate");
    if (request.organizations.count != 1 || !texts_has(&request.organizations, NODE_GROUP))
        return error_set(err, "its only organization must be " NODE_GROUP);
    return check_usages(arena, csr, err) && check_hosts(csr, &request, record, err);
}

struct approval approval_judge(struct arena *arena, const json_t *csr,
                               const struct node_record *record)
{
    const char *token = find_asker(csr, TOKEN_USER, NODE_TOKEN_GROUP);
    bool is_own = record && text_equal(find_asker(csr, NODE_USER, NODE_GROUP), record->name);
    struct error err;
    if (!approval_concerns(csr) || (!token && !is_own))
        return (struct approval){APPROVAL_LEAVE, NULL};
    if (!check_request(arena, csr, token, record, &err))
        return (struct approval){APPROVAL_DENY, arena_take(arena, text_printable(err.text))};
    return (struct approval){APPROVAL_GRANT, "it asks only for what `davit node add` has allowed"};
}

/* A machine that had this name before may hold a certificate that is still valid, and so may one
 * with a copy of its key. Only a server of 1.32 or later tells which certificate has asked. */
static bool stems_from_token(const json_t *csr, const struct node_record *record)
{
    const json_t *ids = json_object_get(json_at(csr, "spec.extra"), CREDENTIAL_KEY);
    const char *fingerprint = text_after(json_string_value(json_array_get(ids, 0)), "X509SHA256=");
    if (find_asker(csr, TOKEN_USER, NODE_TOKEN_GROUP))
        return true;
    return fingerprint ? texts_has(&record->credentials, fingerprint)
                       : record->credentials.count > 0;
}

const char *approval_find_delay(const json_t *csr, const struct node_record *record,
                                const char *signer)
{
    if (!stems_from_token(csr, record))
        return "it comes from a certificate that the node's latest token did not lead to; install "
               "the files of the last `davit node add`";
    /* Or a leaked credential would get a new certificate, and outlive the rotation. */
    if (!text_equal(record->signer, signer))
        return "the nodes' signer has been replaced; run `davit node add` for this node again";
    return NULL;
}

static bool note_credential(struct arena *arena, const char *issued, struct texts *credentials)
{
    const char *fingerprint = pem_fingerprint(arena, issued);
    struct texts kept = {0};
    if (!fingerprint || texts_has(credentials, fingerprint))
        return false;
    for (size_t i = credentials->count >= MAX_CREDENTIALS; i < credentials->count; i++)
        texts_add(arena, &kept, credentials->items[i]);
    texts_add(arena, &kept, fingerprint);
    *credentials = kept;
    return true;
}

/* 0 if it is no certificate. */
static time_t read_start(const char *certificate)
{
    struct validity valid;
    struct error err;
    return pem_read_validity(certificate, false, 0, &valid, &err) ? valid.from : 0;
}

bool approval_note_issued(struct arena *arena, const json_t *csr, struct node_record *record)
{
    const char *issued = decode(arena, json_text_at(csr, "status.certificate"));
    const char **noted =
        is_serving(csr) ? &record->serving_certificate : &record->client_certificate;
    if (approval_judge(arena, csr, record).verdict != APPROVAL_GRANT ||
        !stems_from_token(csr, record))
        return false;
    bool is_news = !is_serving(csr) && note_credential(arena, issued, &record->credentials);
    bool is_renewal = !is_serving(csr) && !find_asker(csr, TOKEN_USER, NODE_TOKEN_GROUP);
    if (is_renewal || read_start(issued) <= read_start(*noted))
        return is_news;
    *noted = issued;
    return true;
}
