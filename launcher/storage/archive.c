#include "launcher/storage/archive.h"

#include "lib/base/json.h"
#include "lib/base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <grp.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#define MANIFEST "davit-archive.json"
#define FILES "cluster/"

enum {
    FORMAT_VERSION = 1,
    BLOCK_BYTES = 512,
    MAGIC_OFFSET = 257,
};

static const char *checksum(struct arena *arena, const char *bytes, size_t length)
{
    unsigned char sum[SHA256_DIGEST_LENGTH];
    return text_hexadecimal(arena, SHA256((const unsigned char *)bytes, length, sum), sizeof sum);
}

struct writer {
    struct archive *archive;
    const char *path;
    bool has_begun_snapshot;
};

static bool fail_to_write(const struct writer *writer, struct error *err)
{
    int number = archive_errno(writer->archive);
    return error_set(err, "write %s: %s", writer->path,
                     number > 0 ? strerror(number) : archive_error_string(writer->archive));
}

/* With no `status`, the entry is private and new. */
static bool begin_entry(const struct writer *writer, const char *name, int64_t size,
                        const struct stat *status, struct error *err)
{
    const struct passwd *user = status ? getpwuid(status->st_uid) : NULL;
    const struct group *group = status ? getgrgid(status->st_gid) : NULL;
    struct archive_entry *entry = memory_check(archive_entry_new());
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | (status ? status->st_mode & ACCESSPERMS : 0600));
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, status ? status->st_mtime : time(NULL), 0);
    archive_entry_set_uid(entry, status ? status->st_uid : 0);
    archive_entry_set_gid(entry, status ? status->st_gid : 0);
    archive_entry_set_uname(entry, user ? user->pw_name : NULL);
    archive_entry_set_gname(entry, group ? group->gr_name : NULL);
    bool is_written = archive_write_header(writer->archive, entry) >= ARCHIVE_WARN;
    archive_entry_free(entry);
    return is_written || fail_to_write(writer, err);
}

static bool write_data(const struct writer *writer, const void *bytes, size_t length,
                       struct error *err)
{
    return archive_write_data(writer->archive, bytes, length) == (la_ssize_t)length ||
           fail_to_write(writer, err);
}

static bool write_piece(const void *bytes, size_t length, int64_t whole, void *context,
                        struct error *err)
{
    struct writer *writer = context;
    if (!writer->has_begun_snapshot && !begin_entry(writer, ARCHIVE_SNAPSHOT, whole, NULL, err))
        return false;
    writer->has_begun_snapshot = true;
    return write_data(writer, bytes, length, err);
}

static bool write_files(const struct writer *writer, const struct inventory *inventory,
                        const json_t *served, struct error *err)
{
    AUTO_ARENA struct arena arena = {0};
    json_t *files = json_object();
    FOR_EACH(file, inventory)
        json_object_set_new(files, file->name,
                            json_pack("{s:s, s:O}", "sha256",
                                      checksum(&arena, file->bytes, file->length), "moves",
                                      file->moves));
    json_auto_t *manifest = json_pack("{s:i, s:o, s:s*, s:O*, s:o}", "version", FORMAT_VERSION,
                                      "configs", json_from_texts(&inventory->configs), "data",
                                      inventory->data, "served", served, "files", files);
    const char *text = json_to_pretty(&arena, manifest);
    if (!begin_entry(writer, MANIFEST, (int64_t)strlen(text), NULL, err) ||
        !write_data(writer, text, strlen(text), err))
        return false;
    FOR_EACH(file, inventory)
        if (!begin_entry(writer, arena_format(&arena, FILES "%s", file->name),
                         (int64_t)file->length, &file->status, err) ||
            !write_data(writer, file->bytes, file->length, err))
            return false;
    return true;
}

/* GNU's format keeps a name's bytes as they are, in any locale, and has room for any size. With no
 * blocking, the snapshot's pieces go straight to the file. */
bool archive_save(const struct etcd_endpoints *members, const struct inventory *inventory,
                  const json_t *served, struct etcd_snapshot_sink file,
                  struct etcd_snapshot *snapshot, struct error *err)
{
    struct writer writer = {memory_check(archive_write_new()), .path = file.name};
    file.write = write_piece;
    file.context = &writer;
    archive_write_set_format_gnutar(writer.archive);
    archive_write_set_bytes_per_block(writer.archive, 0);
    bool is_saved =
        (archive_write_open_fd(writer.archive, file.fd) == ARCHIVE_OK ||
         fail_to_write(&writer, err)) &&
        write_files(&writer, inventory, served, err) &&
        etcd_snapshot_save(members, file, snapshot, err) &&
        (archive_write_close(writer.archive) == ARCHIVE_OK || fail_to_write(&writer, err));
    if (!is_saved)
        archive_write_fail(writer.archive); /* or it would pad the snapshot to its length */
    archive_write_free(writer.archive);
    return is_saved;
}

bool archive_is_tar(const char *bytes, size_t length)
{
    return length >= BLOCK_BYTES && memcmp(bytes + MAGIC_OFFSET, "ustar", strlen("ustar")) == 0;
}

bool archive_is_likely(const char *path)
{
    AUTO_MAPPING struct file_mapping file = {0};
    struct error err;
    return file_map(path, &file, &err) && archive_is_tar(file.bytes, file.length) &&
           memcmp(file.bytes, MANIFEST, sizeof MANIFEST) == 0;
}

static bool stays_inside(const char *name)
{
    AUTO_FREE char *framed = memory_format("/%s/", name ? name : "");
    return text_is_printable(framed) && !strstr(framed, "//") && !strstr(framed, "/../") &&
           !strstr(framed, "/./");
}

struct reader {
    struct archive *archive;
    struct file_mapping whole;
    struct arena *arena;
};

/* An entry's bytes are left where they are. Its name is NULL at the end. */
static bool read_entry(const struct reader *reader, struct inventory_file *file, struct error *err)
{
    struct archive_entry *entry = NULL;
    int result = archive_read_next_header(reader->archive, &entry);
    *file = (struct inventory_file){0};
    if (result == ARCHIVE_EOF)
        return true;
    if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY || !archive_entry_pathname(entry))
        return error_set(err, "it is cut off or damaged");
    const char *name = arena_copy(reader->arena, archive_entry_pathname(entry));
    size_t start = (size_t)archive_filter_bytes(reader->archive, 0);
    size_t size = (size_t)archive_entry_size(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
        archive_entry_sparse_count(entry) > 0 || !stays_inside(name))
        return error_set(err, "its entry %.200s is not a plain file inside the archive", name);
    if (start > reader->whole.length || size > reader->whole.length - start)
        return error_set(err, "it is cut off, in %.200s", name);
    *file = (struct inventory_file){.name = name,
                                    .bytes = reader->whole.bytes + start,
                                    .length = size,
                                    .status.st_mode = archive_entry_perm(entry)};
    return true;
}

static bool names_stay_inside(const json_t *manifest)
{
    const json_t *configs = json_at(manifest, "configs");
    const char *key = NULL;
    json_t *file = NULL;
    bool is_good = json_array_size(configs) > 0 &&
                   (!json_at(manifest, "data") || stays_inside(json_text_at(manifest, "data")));
    for (size_t i = 0; i < json_array_size(configs); i++)
        is_good = is_good && stays_inside(json_string_value(json_array_get(configs, i)));
    json_object_foreach(json_at(manifest, "files"), key, file) {
        const char *path = NULL;
        json_t *name = NULL;
        json_object_foreach(json_at(file, "moves"), path, name)
            is_good = is_good && stays_inside(json_string_value(name));
    }
    return is_good;
}

static bool read_manifest(const struct reader *reader, json_t **manifest, struct error *err)
{
    struct inventory_file file;
    if (!read_entry(reader, &file, err))
        return false;
    if (!text_equal(file.name, MANIFEST))
        return error_set(err, "it is a tar file, but not one that `davit backup` wrote");
    *manifest = file.length <= FILE_MAX_BYTES ? json_loadb(file.bytes, file.length, 0, NULL) : NULL;
    if (json_integer_value(json_at(*manifest, "version")) > FORMAT_VERSION)
        return error_set(
            err, "it has a format that this davit does not know; use the davit that made it");
    return (json_integer_value(json_at(*manifest, "version")) == FORMAT_VERSION &&
            names_stay_inside(*manifest)) ||
           error_set(err, "its " MANIFEST " is damaged");
}

/* Each file that the manifest lists must come once, and no other. */
static bool read_files(const struct reader *reader, json_t *listed, struct archive_content *content,
                       struct error *err)
{
    struct inventory_file file;
    size_t bytes = 0;
    while (read_entry(reader, &file, err)) {
        if (!file.name && (json_object_size(listed) > 0 || !content->snapshot.bytes))
            return error_set(err, "it is cut off");
        if (!file.name)
            return true;
        if (text_equal(file.name, ARCHIVE_SNAPSHOT) && !content->snapshot.bytes) {
            content->snapshot = (struct file_mapping){file.bytes, file.length};
            continue;
        }
        const json_t *about = json_object_get(listed, text_after(file.name, FILES));
        bytes += file.length;
        if (!about)
            return error_set(err, "its entry %.200s does not belong in it", file.name);
        if (file.length > FILE_MAX_BYTES || bytes > INVENTORY_MAX_BYTES ||
            content->inventory.count == INVENTORY_MAX_FILES)
            return error_set(err, "its entry %.200s is past the limits of an archive", file.name);
        if (!text_equal(json_text_at(about, "sha256"),
                        checksum(reader->arena, file.bytes, file.length)))
            return error_set(err, "its entry %.200s is damaged", file.name);
        file.name = text_after(file.name, FILES);
        file.moves = json_incref(json_at(about, "moves"));
        LIST_APPEND(reader->arena, &content->inventory, file);
        json_object_del(listed, file.name);
    }
    return false;
}

bool archive_read(const char *bytes, size_t length, struct archive_content *content,
                  struct error *err)
{
    struct inventory *inventory = &content->inventory;
    struct reader reader = {memory_check(archive_read_new()), {bytes, length}, &inventory->arena};
    json_auto_t *manifest = NULL;
    archive_read_support_format_tar(reader.archive);
    bool is_read = (archive_read_open_memory(reader.archive, bytes, length) == ARCHIVE_OK ||
                    error_set(err, "it is cut off or damaged")) &&
                   read_manifest(&reader, &manifest, err) &&
                   read_files(&reader, json_at(manifest, "files"), content, err);
    archive_read_free(reader.archive);
    struct texts configs = json_to_texts(reader.arena, json_at(manifest, "configs"));
    FOR_EACH(config, &configs)
        texts_add(reader.arena, &inventory->configs, arena_copy(reader.arena, *config));
    if (json_at(manifest, "data"))
        inventory->data = arena_copy(reader.arena, json_text_at(manifest, "data"));
    content->served = json_incref(json_at(manifest, "served"));
    return is_read;
}

void archive_clear(struct archive_content *content)
{
    inventory_clear(&content->inventory);
    json_decref(content->served);
}
