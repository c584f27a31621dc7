#include "lib/base/file.h"

#include "lib/base/clock.h"
#include "lib/base/path.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

static _Thread_local struct file_trace *own_trace;

void file_trace_calls(struct file_trace *trace)
{
    own_trace = trace;
}

int64_t file_call_begin(const char *path)
{
    if (!own_trace)
        return 0;
    if (path)
        snprintf(own_trace->path, sizeof own_trace->path, "%s", path);
    return atomic_exchange(&own_trace->since_ms, clock_now_ms());
}

void file_call_end(const int64_t *outer_since_ms)
{
    if (own_trace)
        own_trace->since_ms = *outer_since_ms;
}

void file_close(int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

/* A standard stream may have been made non-blocking by another process that shares it. */
static bool should_retry(int fd, short events)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = events}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

bool file_read_from(int fd, const char *name, struct buffer *content, struct error *err)
{
    char chunk[16384];
    for (size_t total = 0; total <= FILE_MAX_BYTES;) {
        ssize_t length = read(fd, chunk, sizeof chunk);
        if (length == 0)
            return true;
        if (length > 0) {
            buffer_add(content, chunk, (size_t)length);
            total += (size_t)length;
        } else if (!should_retry(fd, POLLIN)) {
            return error_system(err, "read %s", name);
        }
    }
    return error_set(err, "read %s: larger than the limit of %d MiB; is it the right file?", name,
                     FILE_MAX_BYTES >> 20);
}

bool file_read(const char *path, struct buffer *content, struct error *err)
{
    FILE_CALL(path);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return error_system(err, "read %s", path);
    return file_read_from(fd, path, content, err);
}

bool file_read_text(struct arena *arena, const char *path, const char **text, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    if (!file_read(path, &content, err))
        return false;
    *text = buffer_finish(arena, &content);
    return true;
}

bool file_write_all(int fd, const void *bytes, size_t length)
{
    FILE_CALL(NULL);
    for (size_t done = 0; done < length;) {
        ssize_t written = write(fd, (const char *)bytes + done, length - done);
        if (written >= 0)
            done += (size_t)written;
        else if (!should_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

static bool abandon(const char *partial, const char *path, struct error *err)
{
    error_write_system(err, "write %s", path);
    unlink(partial);
    return false;
}

bool file_map(const char *path, struct file_mapping *mapping, struct error *err)
{
    FILE_CALL(path);
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(err, "read %s", path);
    if (!S_ISREG(status.st_mode) || status.st_size == 0)
        return error_set(err, "%s is %s", path,
                         S_ISREG(status.st_mode) ? "empty" : "not a regular file");
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_system(err, "read %s", path);
    *mapping = (struct file_mapping){bytes, (size_t)status.st_size};
    return true;
}

void file_mapping_evict(struct file_mapping part)
{
    size_t offset = (uintptr_t)part.bytes % (size_t)getpagesize();
    madvise((void *)(part.bytes - offset), part.length + offset, MADV_DONTNEED);
}

void file_unmap(struct file_mapping *mapping)
{
    if (mapping->bytes)
        munmap((void *)mapping->bytes, mapping->length);
    *mapping = (struct file_mapping){0};
}

bool file_create(const char *path, const char *text, mode_t mode, struct error *err)
{
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return error_system(err, "create %s", path);
    return file_write_all(fd, text, strlen(text)) || abandon(path, path, err);
}

bool file_replace(const char *path, const char *text, struct error *err)
{
    FILE_CALL(path);
    AUTO_FREE char *partial = memory_format("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return error_system(err, "write %s", path);
    if (!file_write_all(fd, text, strlen(text)) || rename(partial, path) != 0)
        return abandon(partial, path, err);
    return true;
}

/* The file that a write to `path` would reach, which need not exist yet. */
static const char *follow_links(struct arena *arena, const char *path)
{
    char target[PATH_MAX];
    path = path_absolute(arena, path);
    ssize_t length = 0;
    for (int hops = 0; hops < 40 && (length = readlink(path, target, sizeof target)) > 0; hops++)
        path = path_resolve(arena, path_folder(arena, path),
                            arena_slice(arena, target, (size_t)length));
    return path;
}

/* False if a new file could not stand for the old one in every way. */
static bool copy_identity(const char *path, int fd)
{
    struct stat old;
    if (stat(path, &old) != 0)
        return errno == ENOENT;
    return S_ISREG(old.st_mode) && old.st_nlink == 1 &&
           getxattr(path, "system.posix_acl_access", NULL, 0) < 0 &&
           fchown(fd, old.st_uid, old.st_gid) == 0 && fchmod(fd, old.st_mode & 07777) == 0;
}

/* The room is claimed first, so that a full disk leaves the old content whole. */
static bool write_in_place(const char *path, const char *text, struct error *err)
{
    off_t length = (off_t)strlen(text);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    bool is_regular = file_is_regular(path);
    if (fd < 0 ||
        (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, length) != 0 &&
         (errno == ENOSPC || errno == EDQUOT)) ||
        !file_write_all(fd, text, (size_t)length) ||
        (is_regular && (ftruncate(fd, length) != 0 || (fsync(fd) != 0 && errno != EINVAL))))
        return error_system(err, "write %s", path);
    return true;
}

bool file_sync_entry(const char *path, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_CLOSE int fd =
        open(path_folder(&arena, path_absolute(&arena, path)), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 || fsync(fd) == 0 || errno == EINVAL || error_system(err, "write %s", path);
}

void file_remove_partials(const char *path)
{
    AUTO_ARENA struct arena arena = {0};
    const char *target = follow_links(&arena, path);
    const char *start = arena_format(&arena, "%s" FILE_PARTIAL, strrchr(target, '/') + 1);
    DIR *folder = opendir(path_folder(&arena, target));
    for (const struct dirent *entry = NULL; folder && (entry = readdir(folder));) {
        if (!text_after(entry->d_name, start))
            continue;
        AUTO_CLOSE int fd = openat(dirfd(folder), entry->d_name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
    if (folder)
        closedir(folder);
}

bool file_draft_open(struct arena *arena, const char *path, struct file_draft *draft,
                     struct error *err)
{
    FILE_CALL(path);
    const char *target = follow_links(arena, path);
    char *partial = arena_format(arena, "%s" FILE_PARTIAL "XXXXXX", target);
    file_remove_partials(path);
    int fd = mkostemp(partial, O_CLOEXEC);
    if (fd < 0)
        return error_system(err, "write %s", path);
    flock(fd, LOCK_EX); /* which tells it from one that was left */
    *draft = (struct file_draft){fd, target, partial};
    return true;
}

bool file_draft_publish(struct file_draft *draft, struct error *err)
{
    if ((fsync(draft->fd) != 0 && errno != EINVAL) || rename(draft->partial, draft->target) != 0)
        return error_system(err, "write %s", draft->target);
    draft->partial = NULL;
    file_close(&draft->fd);
    return file_sync_entry(draft->target, err);
}

void file_draft_discard(struct file_draft *draft)
{
    if (!draft->partial)
        return;
    unlink(STEAL(draft->partial));
    file_close(&draft->fd);
}

bool file_rewrite(const char *path, const char *text, struct error *err)
{
    FILE_CALL(path);
    AUTO_ARENA struct arena arena = {0};
    const char *target = follow_links(&arena, path);
    char *partial = arena_format(&arena, "%s" FILE_PARTIAL "XXXXXX", target);
    AUTO_CLOSE int fd = mkostemp(partial, O_CLOEXEC);
    if (fd >= 0 && copy_identity(target, fd)) {
        if (!file_write_all(fd, text, strlen(text)) || (fsync(fd) != 0 && errno != EINVAL))
            return abandon(partial, path, err);
        if (rename(partial, target) == 0)
            return file_sync_entry(target, err);
    }
    if (fd >= 0)
        unlink(partial);
    return write_in_place(path, text, err);
}

const char *file_stamp(struct arena *arena, const char *path)
{
    FILE_CALL(path);
    struct stat file;
    if (stat(path, &file) != 0)
        return "";
    return arena_format(arena, "%ju %ju %jd %jd.%09ld %jd.%09ld", (uintmax_t)file.st_dev,
                        (uintmax_t)file.st_ino, (intmax_t)file.st_size,
                        (intmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec,
                        (intmax_t)file.st_ctim.tv_sec, file.st_ctim.tv_nsec);
}

const char *file_content_stamp(struct arena *arena, const char *path)
{
    const char *stamp = file_stamp(arena, path);
    return *stamp ? arena_slice(arena, stamp, (size_t)(strrchr(stamp, ' ') - stamp)) : stamp;
}

const char *file_nearest(struct arena *arena, const char *path)
{
    FILE_CALL(path);
    path = path_absolute(arena, path);
    while (access(path, F_OK) != 0 && errno == ENOENT && strlen(path) > 1)
        path = path_folder(arena, path);
    return path;
}

int file_lock_folder(const char *path, bool waits)
{
    FILE_CALL(path);
    struct stat status;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && (flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB)) != 0 || fstat(fd, &status) != 0)) {
        file_close(&fd);
    } else if (fd >= 0 && status.st_nlink == 0) {
        file_close(&fd);
        errno = ENOENT;
    }
    return fd;
}

static bool has_type(const char *path, mode_t type)
{
    FILE_CALL(path);
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

bool file_is_folder(const char *path)
{
    return has_type(path, S_IFDIR);
}

bool file_is_regular(const char *path)
{
    return has_type(path, S_IFREG);
}

bool file_is_pipe(const char *path)
{
    return has_type(path, S_IFIFO);
}

bool file_is_stream(const char *path)
{
    return text_equal(path, "-") || text_equal(path, "/dev/stdin") ||
           text_after(path, "/dev/fd/") || file_is_pipe(path);
}

bool file_make_folders(const char *path, mode_t mode, struct error *err)
{
    FILE_CALL(path);
    size_t length = 0;
    do {
        length += strspn(path + length, "/");
        length += strcspn(path + length, "/");
        AUTO_FREE char *part = memory_check(strndup(path, length));
        /* The second look is for another process that made it meanwhile. */
        if (!file_is_folder(part) && mkdir(part, mode) != 0 &&
            !(errno == EEXIST && file_is_folder(part)))
            return error_system(err, "make folder %s", part);
    } while (path[length] != '\0');
    return true;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static int is_content(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static bool list(struct arena *arena, const char *folder, int (*is_wanted)(const struct dirent *),
                 struct texts *paths, struct error *err)
{
    FILE_CALL(folder);
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_wanted, alphasort);
    if (count < 0)
        return error_system(err, "list %s", folder);
    for (int i = 0; i < count; i++) {
        texts_add(arena, paths, path_resolve(arena, folder, entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return true;
}

bool file_list(struct arena *arena, const char *folder, struct texts *paths, struct error *err)
{
    return list(arena, folder, is_visible, paths, err);
}

bool file_list_all(struct arena *arena, const char *folder, struct texts *paths, struct error *err)
{
    return list(arena, folder, is_content, paths, err);
}

/* It stays out of what is mounted below. nftw would also pass over the files of an overlay, whose
 * device is not their folder's. */
bool file_remove_tree(const char *path, struct error *err)
{
    AUTO_FREE char *root = memory_copy_text(path);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    bool is_removed = walk != NULL;
    for (const FTSENT *entry = NULL; is_removed && (entry = fts_read(walk));)
        is_removed = entry->fts_info == FTS_D || remove(entry->fts_path) == 0 || errno == ENOENT;
    is_removed = is_removed || errno == ENOENT || error_system(err, "remove %s", path);
    if (walk)
        fts_close(walk);
    return is_removed;
}

bool file_give_tree(const char *path, uid_t user, gid_t group, struct error *err)
{
    AUTO_FREE char *root = memory_copy_text(path);
    FTS *walk = fts_open((char *[]){root, NULL}, FTS_PHYSICAL | FTS_XDEV | FTS_NOCHDIR, NULL);
    bool is_given = walk != NULL;
    /* Each folder after what is in it, so that its new owner cannot change that meanwhile. */
    for (const FTSENT *entry = NULL; is_given && (entry = fts_read(walk));)
        is_given = entry->fts_info == FTS_D || lchown(entry->fts_path, user, group) == 0;
    if (!is_given)
        error_write_system(err, "set the owner of %s", path);
    if (walk)
        fts_close(walk);
    return is_given;
}
