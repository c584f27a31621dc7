#include "lib/kube/etcd_database.h"

#include "lib/net/grpc.h"

#include <endian.h>
#include <etcd.pb-c.h>
#include <stddef.h>
#include <string.h>

/* bbolt writes these structs as they are in memory. */
struct page {
    uint64_t id;
    uint16_t flags;
    uint16_t count;
    uint32_t overflow;
};

struct bucket {
    uint64_t root; /* 0 if its one page follows at once */
    uint64_t sequence;
};

struct meta {
    uint32_t magic;
    uint32_t version;
    uint32_t page_bytes;
    uint32_t flags;
    struct bucket buckets;
    uint64_t free_list;
    uint64_t pages;
    uint64_t transaction;
    uint64_t checksum;
};

/* Positions count from the element itself. */
union element {
    struct {
        uint32_t position;
        uint32_t key_bytes;
        uint64_t page;
    } branch;
    struct {
        uint32_t flags;
        uint32_t position;
        uint32_t key_bytes;
        uint32_t value_bytes;
    } leaf;
};

enum {
    PAGE_BRANCH = 1,
    PAGE_LEAF = 2,
    MAX_DEPTH = 64,
    REVISION_BYTES = 17, /* a deletion's key has one more */
};

struct reader {
    const char *bytes;
    size_t length;
    size_t page_bytes;
    size_t elements_left; /* so that a tree with a loop in it ends */
    void (*on_change)(const struct etcd_entry *entry, void *context);
    void *context;
    int64_t revision;
    bool has_keys;
};

/* Where a key and its value are in the file. */
struct pair {
    size_t key;
    size_t key_bytes;
    size_t value;
    size_t value_bytes;
};

typedef bool pair_visitor(struct reader *reader, struct pair pair);

static bool copy_out(const struct reader *reader, size_t offset, void *target, size_t size)
{
    if (offset > reader->length || size > reader->length - offset)
        return false;
    memcpy(target, reader->bytes + offset, size);
    return true;
}

static size_t offset_of(const struct reader *reader, uint64_t page)
{
    return page < reader->length / reader->page_bytes ? page * reader->page_bytes : reader->length;
}

static bool walk(struct reader *reader, size_t offset, int depth, pair_visitor *visit)
{
    struct page page;
    if (depth > MAX_DEPTH || !copy_out(reader, offset, &page, sizeof page) ||
        (page.flags != PAGE_BRANCH && page.flags != PAGE_LEAF))
        return false;
    for (size_t i = 0; i < page.count; i++) {
        union element element;
        size_t place = offset + sizeof page + i * sizeof element;
        if (reader->elements_left-- == 0 || !copy_out(reader, place, &element, sizeof element))
            return false;
        size_t key = place + element.leaf.position;
        struct pair pair = {key, element.leaf.key_bytes, key + element.leaf.key_bytes,
                            element.leaf.value_bytes};
        if (page.flags == PAGE_BRANCH
                ? !walk(reader, offset_of(reader, element.branch.page), depth + 1, visit)
                : pair.value + pair.value_bytes > reader->length || !visit(reader, pair))
            return false;
    }
    return true;
}

static bool visit_change(struct reader *reader, struct pair pair)
{
    AUTO_ARENA struct arena arena = {0};
    uint64_t revision = 0;
    if (pair.key_bytes < REVISION_BYTES || !copy_out(reader, pair.key, &revision, sizeof revision))
        return false;
    reader->revision = (int64_t)be64toh(revision);
    if (!reader->on_change)
        return true;
    const Pb__Pair *stored =
        grpc_unpack(&arena, &pb__pair__descriptor, reader->bytes + pair.value, pair.value_bytes);
    if (!stored)
        return false;
    const char *value = stored->value.data ? (const char *)stored->value.data : "";
    struct etcd_entry entry = {stored->key.data ? (const char *)stored->key.data : "",
                               stored->key.len, pair.key_bytes > REVISION_BYTES ? NULL : value,
                               stored->value.len, reader->revision};
    reader->on_change(&entry, reader->context);
    return true;
}

static bool visit_bucket(struct reader *reader, struct pair pair)
{
    struct bucket bucket;
    if (pair.key_bytes != strlen("key") ||
        memcmp(reader->bytes + pair.key, "key", pair.key_bytes) != 0)
        return true;
    if (reader->has_keys || !copy_out(reader, pair.value, &bucket, sizeof bucket))
        return false;
    reader->has_keys = true;
    return walk(reader, bucket.root ? offset_of(reader, bucket.root) : pair.value + sizeof bucket,
                0, visit_change);
}

/* Its checksum is FNV-1a. */
static bool read_meta(const struct reader *reader, size_t offset, struct meta *meta)
{
    uint64_t sum = 0xcbf29ce484222325;
    if (!copy_out(reader, offset + sizeof(struct page), meta, sizeof *meta))
        return false;
    for (size_t i = 0; i < offsetof(struct meta, checksum); i++)
        sum = (sum ^ ((const unsigned char *)meta)[i]) * 0x100000001b3;
    return sum == meta->checksum && meta->page_bytes > 0;
}

/* Of the two meta pages, the sound one with the later transaction counts. */
bool etcd_database_read(const char *bytes, size_t length,
                        void (*on_change)(const struct etcd_entry *entry, void *context),
                        void *context, int64_t *revision, struct error *err)
{
    struct reader reader = {bytes, length, .elements_left = length / sizeof(union element),
                            .on_change = on_change, .context = context};
    struct meta meta = {0};
    struct meta other;
    bool is_sound = read_meta(&reader, 0, &meta);
    if (read_meta(&reader, meta.page_bytes, &other) &&
        (!is_sound || other.transaction > meta.transaction)) {
        meta = other;
        is_sound = true;
    }
    reader.page_bytes = meta.page_bytes;
    if (!is_sound || meta.pages > length / meta.page_bytes ||
        !walk(&reader, offset_of(&reader, meta.buckets.root), 0, visit_bucket) || !reader.has_keys)
        return error_set(err, "its database is damaged or cut off");
    *revision = reader.revision;
    return true;
}
