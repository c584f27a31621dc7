#include "lib/kube/etcd.h"

#include "lib/base/text.h"
#include "lib/net/grpc.h"

#include <assert.h>
#include <etcd.pb-c.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTEMPT_TIMEOUT_MS = 5000
};

struct etcd_transaction {
    struct arena arena;
    struct {
        Pb__Comparison **items;
        size_t count;
    } comparisons;
    struct {
        Pb__Operation **items;
        size_t count;
    } operations;
};

/* By a store with users of its own, or one such as kine that does only what kube-apiserver asks. */
static bool is_refusal(enum grpc_code code)
{
    return code == GRPC_UNKNOWN || code == GRPC_INVALID_ARGUMENT || code == GRPC_UNIMPLEMENTED ||
           code == GRPC_PERMISSION_DENIED || code == GRPC_UNAUTHENTICATED;
}

static void on_attempt(const struct http_response *response, void *context);

static void attempt(struct etcd *etcd)
{
    Pb__TxnRequest message = PB__TXN_REQUEST__INIT;
    message.comparisons = etcd->transaction->comparisons.items;
    message.n_comparisons = etcd->transaction->comparisons.count;
    message.operations = etcd->transaction->operations.items;
    message.n_operations = etcd->transaction->operations.count;
    struct http_request request = {.path = "/etcdserverpb.KV/Txn",
                                   .timeout_ms = ATTEMPT_TIMEOUT_MS,
                                   .on_done = on_attempt,
                                   .context = etcd};
    grpc_start(etcd->http, &etcd->endpoints.items[etcd->endpoint], request, &message.base,
               &etcd->call);
}

static void conclude(struct etcd *etcd, const Pb__TxnResponse *response)
{
    AUTO_FREE char *failures = buffer_steal(&etcd->failures);
    struct etcd_reply reply = {.failure = response ? NULL : failures,
                               .is_refused = !response && etcd->is_refused,
                               .has_succeeded = response && response->succeeded,
                               .response = response};
    etcd_cancel(etcd);
    etcd->on_reply(&reply, etcd->context);
}

static void on_attempt(const struct http_response *response, void *context)
{
    struct etcd *etcd = context;
    AUTO_ARENA struct arena arena = {0};
    struct grpc_reply reply = grpc_read_reply(&arena, response, &pb__txn_response__descriptor);
    etcd->is_down = etcd->is_down && reply.code == GRPC_UNAVAILABLE && !response->untrusted;
    if (reply.message) {
        conclude(etcd, reply.message);
        return;
    }
    buffer_format(&etcd->failures, "%s%s: %s", etcd->failures.length > 0 ? "; " : "",
                  etcd->endpoints.items[etcd->endpoint].url, reply.failure);
    etcd->is_refused = etcd->is_refused || is_refusal(reply.code);
    etcd->endpoint = (etcd->endpoint + 1) % etcd->endpoints.count;
    if (++etcd->endpoints_tried < etcd->endpoints.count)
        attempt(etcd);
    else
        conclude(etcd, NULL);
}

void etcd_transact(struct etcd *etcd, struct etcd_transaction *transaction,
                   void (*on_reply)(const struct etcd_reply *reply, void *context), void *context)
{
    assert(etcd->endpoints.count > 0);
    etcd_cancel(etcd);
    etcd->endpoint %= etcd->endpoints.count;
    etcd->endpoints_tried = 0;
    etcd->is_refused = false;
    etcd->is_down = true;
    etcd->transaction = transaction;
    etcd->on_reply = on_reply;
    etcd->context = context;
    attempt(etcd);
}

void etcd_cancel(struct etcd *etcd)
{
    http_cancel(&etcd->call);
    if (etcd->transaction)
        arena_clear(&etcd->transaction->arena);
    free(STEAL(etcd->transaction));
    buffer_clear(&etcd->failures);
}

struct etcd_transaction *etcd_transaction_new(void)
{
    return memory_alloc(sizeof(struct etcd_transaction));
}

static ProtobufCBinaryData copy_bytes(struct arena *arena, const char *bytes, size_t length)
{
    return (ProtobufCBinaryData){length, (uint8_t *)arena_slice(arena, bytes, length)};
}

static ProtobufCBinaryData copy_text(struct arena *arena, const char *text)
{
    return copy_bytes(arena, text, strlen(text));
}

static void *make_message(struct arena *arena, const ProtobufCMessageDescriptor *type)
{
    void *message = arena_alloc(arena, type->sizeof_message);
    protobuf_c_message_init(type, message);
    return message;
}

static Pb__Operation *add_operation(struct etcd_transaction *transaction)
{
    Pb__Operation *operation = make_message(&transaction->arena, &pb__operation__descriptor);
    LIST_APPEND(&transaction->arena, &transaction->operations, operation);
    return operation;
}

void etcd_require_unchanged(struct etcd_transaction *transaction, const char *key, int64_t revision)
{
    Pb__Comparison *comparison = make_message(&transaction->arena, &pb__comparison__descriptor);
    comparison->has_target = comparison->has_key = comparison->has_mod_revision = true;
    comparison->target = PB__COMPARISON__TARGET__MOD_REVISION;
    comparison->key = copy_text(&transaction->arena, key);
    comparison->mod_revision = revision;
    LIST_APPEND(&transaction->arena, &transaction->comparisons, comparison);
}

void etcd_add_put(struct etcd_transaction *transaction, const char *key, const char *value,
                  size_t length)
{
    Pb__PutRequest *put = make_message(&transaction->arena, &pb__put_request__descriptor);
    put->has_key = put->has_value = true;
    put->key = copy_text(&transaction->arena, key);
    put->value = copy_bytes(&transaction->arena, value, length);
    add_operation(transaction)->put = put;
}

void etcd_add_delete(struct etcd_transaction *transaction, const char *key)
{
    Pb__DeleteRequest *removal = make_message(&transaction->arena, &pb__delete_request__descriptor);
    removal->has_key = true;
    removal->key = copy_text(&transaction->arena, key);
    add_operation(transaction)->removal = removal;
}

void etcd_add_range(struct etcd_transaction *transaction, const char *prefix)
{
    assert(text_ends(prefix, "/"));
    Pb__RangeRequest *range = make_message(&transaction->arena, &pb__range_request__descriptor);
    range->has_key = range->has_range_end = true;
    range->key = copy_text(&transaction->arena, prefix);
    range->range_end = copy_text(&transaction->arena, prefix);
    range->range_end.data[range->range_end.len - 1]++;
    add_operation(transaction)->range = range;
}

static const char *read_bytes(struct arena *arena, ProtobufCBinaryData bytes)
{
    return bytes.len > 0 ? arena_slice(arena, (const char *)bytes.data, bytes.len) : "";
}

struct etcd_entries etcd_read_range(struct arena *arena, const struct etcd_reply *reply,
                                    size_t index)
{
    struct etcd_entries entries = {0};
    const Pb__RangeResponse *range =
        index < reply->response->n_results ? reply->response->results[index]->range : NULL;
    for (size_t i = 0; range && i < range->n_pairs; i++) {
        const Pb__Pair *pair = range->pairs[i];
        LIST_APPEND(arena, &entries,
                    {read_bytes(arena, pair->key), pair->key.len, read_bytes(arena, pair->value),
                     pair->value.len, pair->mod_revision});
    }
    return entries;
}

static void on_probed(const struct http_response *response, void *context)
{
    const struct api_call *call = context;
    AUTO_ARENA struct arena arena = {0};
    struct grpc_reply reply = grpc_read_reply(&arena, response, &pb__range_response__descriptor);
    bool serves = reply.message || is_refusal(reply.code);
    struct api_reply answer = {.is_own_fault = response->is_own_fault,
                               .status = response->failure ? 0
                                         : serves          ? 200
                                                           : 503,
                               .failure = serves ? NULL : reply.failure,
                               .untrusted = response->untrusted,
                               .unreachable = response->unreachable};
    call->on_reply(&answer, call->context);
}

void etcd_send_probe(const struct api *api, const struct api_request *request,
                     struct api_call *call)
{
    AUTO_ARENA struct arena arena = {0};
    Pb__RangeRequest message = PB__RANGE_REQUEST__INIT;
    message.has_key = message.has_serializable = true;
    message.key = copy_text(&arena, "health");
    message.serializable = text_equal(request->path, ETCD_PROBE_MEMBER);
    api_cancel(call);
    *call = (struct api_call){.on_reply = request->on_reply, .context = request->context};
    struct http_request transfer = {.path = "/etcdserverpb.KV/Range",
                                    .timeout_ms = request->timeout_ms,
                                    .on_done = on_probed,
                                    .context = call};
    grpc_start(api->http, api->peer, transfer, &message.base, &call->transfer);
}
