#include "lib/kube/etcd_snapshot.h"

#include "lib/base/file.h"
#include "lib/base/timer.h"
#include "lib/kube/etcd_database.h"
#include "lib/net/grpc.h"

#include <etcd.pb-c.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <string.h>
#include <unistd.h>

enum {
    HEAD_BYTES = 20,
    SECTOR_BYTES = 512, /* the database is a whole number of these */
    READ_TIMEOUT_MS = 10000,
    SILENCE_TIMEOUT_MS = 60000,
    FLUSH_BYTES = 8 << 20,
};

struct transfer {
    struct http_client *http;
    struct event *silence;
    struct http_call *call; /* NULL once a step has ended */
    bool has_failed;
    struct error *err;

    struct etcd_snapshot_sink sink;
    struct buffer pending;
    EVP_MD_CTX *sum;
    int64_t whole;
    bool awaits_sum;
    bool is_verified;
    struct etcd_snapshot snapshot;
};

static bool starts_as_database(const char *head)
{
    const uint32_t magic = 0xED0CDAED;
    return memcmp(head + HEAD_BYTES - sizeof magic, &magic, sizeof magic) == 0;
}

bool etcd_snapshot_is_likely(const char *path)
{
    char head[HEAD_BYTES];
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && read(fd, head, sizeof head) == sizeof head && starts_as_database(head) &&
           lseek(fd, 0, SEEK_END) % SECTOR_BYTES == SHA256_DIGEST_LENGTH;
}

bool etcd_snapshot_is_bare(const char *bytes, size_t length)
{
    return length >= SECTOR_BYTES && length % SECTOR_BYTES == 0 && starts_as_database(bytes);
}

bool etcd_snapshot_verify(const char *bytes, size_t length, struct error *err)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    if (length < SECTOR_BYTES || !starts_as_database(bytes))
        return error_set(err, "it is no snapshot of etcd; if it is compressed, unpack it");
    if (length % SECTOR_BYTES != sizeof sum)
        return error_set(err, "it has no checksum at its end, so it was cut off, or was copied "
                              "out of a data folder");
    SHA256((const unsigned char *)bytes, length - sizeof sum, sum);
    return memcmp(sum, bytes + length - sizeof sum, sizeof sum) == 0 ||
           error_set(err, "it does not match its checksum, so it is damaged");
}

static void fail(struct transfer *transfer, const char *reason)
{
    if (reason)
        error_write(transfer->err, "%s", reason);
    transfer->has_failed = true;
    http_cancel(&transfer->call);
}

static bool check_sum(struct transfer *transfer, ProtobufCBinaryData blob)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    transfer->is_verified = blob.len == sizeof sum && !transfer->is_verified &&
                            EVP_DigestFinal_ex(transfer->sum, sum, NULL) &&
                            memcmp(sum, blob.data, sizeof sum) == 0;
    return transfer->is_verified ||
           error_set(transfer->err, "the snapshot does not match its checksum");
}

static bool take_piece(const void *message, void *context)
{
    const Pb__SnapshotResponse *piece = message;
    struct transfer *transfer = context;
    if (!piece)
        return error_set(transfer->err, "the snapshot cannot be read");
    if (!transfer->awaits_sum)
        EVP_DigestUpdate(transfer->sum, piece->blob.data, piece->blob.len);
    else if (!check_sum(transfer, piece->blob))
        return false;
    transfer->awaits_sum = piece->remaining == 0;
    const struct etcd_snapshot_sink *sink = &transfer->sink;
    if (transfer->whole == 0)
        transfer->whole = (int64_t)(piece->blob.len + piece->remaining + SHA256_DIGEST_LENGTH);
    if (sink->write && !sink->write(piece->blob.data, piece->blob.len, transfer->whole,
                                    sink->context, transfer->err))
        return false;
    if (!sink->write && !file_write_all(sink->fd, piece->blob.data, piece->blob.len))
        return error_system(transfer->err, "write %s", sink->name);
    /* The disk can then work meanwhile, and the last sync does not stall etcd's own. */
    int64_t before = transfer->snapshot.size_bytes;
    transfer->snapshot.size_bytes += (int64_t)piece->blob.len;
    if (before / FLUSH_BYTES != transfer->snapshot.size_bytes / FLUSH_BYTES)
        sync_file_range(sink->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

static void on_data(const char *bytes, size_t length, void *context)
{
    struct transfer *transfer = context;
    buffer_add(&transfer->pending, bytes, length);
    if (!grpc_take_messages(&transfer->pending, &pb__snapshot_response__descriptor, take_piece,
                            transfer))
        fail(transfer, NULL);
    timer_set(transfer->silence, SILENCE_TIMEOUT_MS);
}

static void on_stream_end(const struct http_response *response, void *context)
{
    struct transfer *transfer = context;
    AUTO_ARENA struct arena arena = {0};
    struct grpc_reply reply = grpc_read_reply(&arena, response, NULL);
    /* The checksum proves it whole, even if the status is lost. */
    if (!transfer->is_verified)
        fail(transfer, arena_format(&arena, "the snapshot broke off: %s",
                                    reply.failure ? reply.failure : "no checksum came"));
}

static void on_silence(evutil_socket_t fd, short what, void *transfer)
{
    (void)fd;
    (void)what;
    fail(transfer, "etcd has sent nothing for a minute");
}

static void on_read(const struct http_response *response, void *context)
{
    struct transfer *transfer = context;
    AUTO_ARENA struct arena arena = {0};
    struct grpc_reply reply = grpc_read_reply(&arena, response, &pb__range_response__descriptor);
    const Pb__RangeResponse *range = reply.message;
    transfer->has_failed = !range;
    if (range)
        transfer->snapshot.revision = range->header ? range->header->revision : 0;
    else
        fail(transfer, reply.failure);
}

static bool await(struct transfer *transfer)
{
    timer_set(transfer->silence, SILENCE_TIMEOUT_MS);
    while (transfer->call)
        event_base_loop(event_get_base(transfer->silence), EVLOOP_ONCE);
    return !transfer->has_failed;
}

/* A snapshot is of one member, which may be behind. A read through the quorum waits until it is
 * not. */
static bool catch_up(struct transfer *transfer, const struct http_peer *member)
{
    Pb__RangeRequest range = PB__RANGE_REQUEST__INIT;
    range.has_key = true;
    range.key = (ProtobufCBinaryData){1, (uint8_t[]){'/'}};
    struct http_request request = {.path = "/etcdserverpb.KV/Range",
                                   .timeout_ms = READ_TIMEOUT_MS,
                                   .on_done = on_read,
                                   .context = transfer};
    grpc_start(transfer->http, member, request, &range.base, &transfer->call);
    return await(transfer);
}

static bool save(struct transfer *transfer, const struct etcd_endpoints *members)
{
    AUTO_BUFFER struct buffer failures = {0};
    Pb__Empty empty = PB__EMPTY__INIT;
    struct http_request request = {.path = "/etcdserverpb.Maintenance/Snapshot",
                                   .on_data = on_data,
                                   .on_done = on_stream_end,
                                   .context = transfer};
    FOR_EACH(member, members) {
        if (catch_up(transfer, member)) {
            grpc_start(transfer->http, member, request, &empty.base, &transfer->call);
            return await(transfer);
        }
        buffer_format(&failures, "%s%s: %s", failures.length ? "; " : "", member->url,
                      transfer->err->text);
    }
    return error_set(transfer->err, "etcd does not answer: %s", buffer_text(&failures));
}

bool etcd_snapshot_save(const struct etcd_endpoints *members, struct etcd_snapshot_sink sink,
                        struct etcd_snapshot *snapshot, struct error *err)
{
    struct event_base *loop = memory_check(event_base_new());
    struct transfer transfer = {.err = err, .sink = sink, .sum = memory_check(EVP_MD_CTX_new())};
    transfer.silence = memory_check(evtimer_new(loop, on_silence, &transfer));
    EVP_DigestInit_ex(transfer.sum, EVP_sha256(), NULL);
    bool is_saved = http_client_new(loop, &transfer.http, err) && save(&transfer, members);
    if (is_saved)
        *snapshot = transfer.snapshot;
    buffer_clear(&transfer.pending);
    EVP_MD_CTX_free(transfer.sum);
    http_client_free(transfer.http);
    event_free(transfer.silence);
    event_base_free(loop);
    return is_saved;
}

bool etcd_snapshot_copy(const char *database, struct etcd_snapshot_sink sink,
                        struct etcd_snapshot *snapshot, struct error *err)
{
    AUTO_MAPPING struct file_mapping mapping = {0};
    unsigned char sum[SHA256_DIGEST_LENGTH];
    if (!file_map(database, &mapping, err))
        return false;
    if (!etcd_database_read(mapping.bytes, mapping.length, NULL, NULL, &snapshot->revision, err))
        return error_prefix(err, "%s", database);
    snapshot->size_bytes = (int64_t)(mapping.length + sizeof sum);
    SHA256((const unsigned char *)mapping.bytes, mapping.length, sum);
    return (file_write_all(sink.fd, mapping.bytes, mapping.length) &&
            file_write_all(sink.fd, sum, sizeof sum)) ||
           error_system(err, "write %s", sink.name);
}
