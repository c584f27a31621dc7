#include "launcher/test_cluster/seed.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define HEADER "davit-seed 1 %s\n"

enum {
    MAX_SEEDS = 8,
    MAX_SEED_BYTES = HTTP_MAX_BODY_BYTES,
};

static const char *path_of(struct arena *arena, const char *cache, const char *key)
{
    return arena_format(arena, "%s/seeds/%.32s", cache, key);
}

void seed_drop(const char *cache, const char *key)
{
    AUTO_ARENA struct arena arena = {0};
    struct error err;
    (void)file_remove_tree(path_of(&arena, cache, key), &err);
}

/* Whoever can write a seed can give out rights in the cluster. */
static char *read_checked(struct arena *arena, int fd, size_t *length)
{
    struct stat status;
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid() ||
        status.st_size < SHA256_DIGEST_LENGTH || status.st_size > MAX_SEED_BYTES)
        return NULL;
    char *bytes = arena_alloc(arena, (size_t)status.st_size);
    unsigned char sum[SHA256_DIGEST_LENGTH];
    *length = (size_t)status.st_size - sizeof sum;
    if (read(fd, bytes, (size_t)status.st_size) != status.st_size ||
        memcmp(SHA256((unsigned char *)bytes, *length, sum), bytes + *length, sizeof sum) != 0)
        return NULL;
    bytes[*length] = '\0';
    return bytes;
}

static bool parse(struct arena *arena, char *next, const char *end, struct etcd_entries *entries)
{
    while (next < end) {
        char *name = NULL;
        size_t length = strtoul(next, &name, 10);
        char *line_end = strchr(name, '\n');
        if (*name++ != ' ' || !line_end || length >= (size_t)(end - line_end))
            return false;
        *line_end = '\0';
        LIST_APPEND(arena, entries, {name, strlen(name), line_end + 1, length, 0});
        next = line_end + 1 + length;
    }
    return entries->count > 0;
}

bool seed_read(struct arena *arena, const char *cache, const char *key,
               struct etcd_entries *entries)
{
    const char *path = path_of(arena, cache, key);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    const char *header = arena_format(arena, HEADER, key);
    size_t length = 0;
    char *bytes = read_checked(arena, fd, &length);
    struct etcd_entries parsed = {0};
    if (text_after(bytes, header) &&
        parse(arena, bytes + strlen(header), bytes + length, &parsed)) {
        futimens(fd, NULL);
        *entries = parsed;
        return true;
    }
    if (access(path, F_OK) == 0)
        log_info("dropping the seed %s, which is damaged", path);
    seed_drop(cache, key);
    return false;
}

static void drop_oldest(struct arena *arena, const char *folder)
{
    struct texts paths = {0};
    struct texts by_age = {0};
    struct error err;
    (void)file_list(arena, folder, &paths, &err);
    FOR_EACH(path, &paths) {
        struct stat status;
        if (lstat(*path, &status) == 0)
            texts_add(arena, &by_age,
                      arena_format(arena, "%020jd %s", (intmax_t)status.st_mtime, *path));
    }
    texts_sort(&by_age);
    for (size_t i = 0; i + MAX_SEEDS < by_age.count; i++)
        unlink(strchr(by_age.items[i], ' ') + 1);
}

void seed_write(const char *cache, const char *key, const struct etcd_entries *entries)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_format(&bytes, HEADER, key);
    FOR_EACH(entry, entries) {
        buffer_format(&bytes, "%zu %s\n", entry->length, entry->key);
        buffer_add(&bytes, entry->value, entry->length);
    }
    unsigned char sum[SHA256_DIGEST_LENGTH];
    buffer_add(&bytes, SHA256((unsigned char *)bytes.data, bytes.length, sum), sizeof sum);

    const char *path = path_of(&arena, cache, key);
    AUTO_DRAFT struct file_draft draft = {0};
    struct error err;
    if (file_make_folders(path_folder(&arena, path), 0700, &err) &&
        file_draft_open(&arena, path, &draft, &err) &&
        file_write_all(draft.fd, bytes.data, bytes.length) && file_draft_publish(&draft, &err))
        drop_oldest(&arena, path_folder(&arena, path));
}
