#include "lib/net/authority_files.h"

#include "lib/base/buffer.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    MAX_KEPT_FILES = 16
};

struct authority_file {
    char *pem;
    char *path;
    int fd;
    int users;
    struct authority_file *next;
};

/* Keeps the files that are in use, and the `kept` latest. */
static void drop_unused(struct authority_files *files, size_t kept)
{
    size_t seen = 0;
    for (struct authority_file **link = &files->latest; *link;) {
        struct authority_file *file = *link;
        if (++seen <= kept || file->users > 0) {
            link = &file->next;
            continue;
        }
        *link = file->next;
        file_close(&file->fd);
        free(file->pem);
        free(file->path);
        free(file);
    }
}

/* libcurl tells by the path whether a connection, a TLS session or its cache of authorities may be
 * used again, and a descriptor's number comes back. So each path spells a serial number, in steps
 * that lead nowhere. */
static char *make_path(size_t serial, int fd)
{
    struct buffer path = {0};
    buffer_add_text(&path, "/proc/self/fd/");
    for (; serial > 0; serial /= 2)
        buffer_add_text(&path, serial % 2 ? "./" : ".//");
    buffer_format(&path, "%d", fd);
    return buffer_steal(&path);
}

static struct authority_file *make(struct authority_files *files, const char *pem)
{
    int fd = memfd_create("authority", MFD_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s", pem) < 0) {
        int cause = errno;
        file_close(&fd);
        errno = cause;
        return NULL;
    }
    struct authority_file *file = memory_alloc(sizeof *file);
    *file = (struct authority_file){
        .pem = memory_copy_text(pem), .path = make_path(files->made++, fd), .fd = fd};
    return file;
}

struct authority_file *authority_files_take(struct authority_files *files, const char *pem)
{
    struct authority_file **link = &files->latest;
    while (*link && !text_equal((*link)->pem, pem))
        link = &(*link)->next;
    struct authority_file *file = *link ? *link : make(files, pem);
    if (!file)
        return NULL;
    *link = file->next;
    file->next = files->latest;
    files->latest = file;
    file->users++;
    drop_unused(files, MAX_KEPT_FILES);
    return file;
}

void authority_file_release(struct authority_file *file)
{
    if (file)
        file->users--;
}

const char *authority_file_path(const struct authority_file *file)
{
    return file->path;
}

void authority_files_clear(struct authority_files *files)
{
    drop_unused(files, 0);
}
