#include "launcher/storage/inventory.h"

#include "launcher/init/scaffold.h"
#include "launcher/state/state_folder.h"
#include "launcher/storage/data_folder.h"
#include "lib/base/file.h"
#include "lib/base/json.h"
#include "lib/base/path.h"
#include "lib/base/text.h"
#include "lib/base/yaml_scalars.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A value may hold several paths, as in "a.crt,a.key:name". */
#define SEPARATORS ",:="

enum {
    MAX_DEPTH = 8
};

struct taker {
    struct inventory *inventory;
    const json_t *source;
    const char *base;
    json_t *names; /* of those that have been tried */
    size_t bytes;
    size_t scanned; /* the index of the file whose values are being looked at */
};

static const char *find_below(const char *folder, const char *path)
{
    const char *rest =
        text_equal(folder, "/") ? path + 1 : text_after(text_after(path, folder), "/");
    return rest && !text_after(rest, "../") && !strstr(rest, "/../") ? rest : NULL;
}

static const char *name_of(const struct taker *taker, const char *path)
{
    struct arena *arena = &taker->inventory->arena;
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_FREE char *real_base = realpath(taker->base, NULL);
    const char *below = find_below(taker->base, path);
    below = below || !real || !real_base ? below : find_below(real_base, real);
    return below ? arena_copy(arena, below) : arena_format(arena, "files%s", real ? real : path);
}

static void note_failure(const struct taker *taker, const char *text)
{
    struct arena *arena = &taker->inventory->arena;
    texts_add_once(arena, &taker->inventory->failures, arena_copy(arena, text));
}

static bool read_file(struct taker *taker, struct inventory_file *file, struct error *err)
{
    AUTO_BUFFER struct buffer content = {0};
    if (!text_is_printable(file->name))
        return error_set(err, "the name of %s is not printable UTF-8", file->path);
    if (stat(file->path, &file->status) != 0)
        return error_system(err, "read %s", file->path);
    if (!S_ISREG(file->status.st_mode) || file_is_stream(file->path))
        return error_set(err, "%s is not a regular file", file->path);
    if (!file_read(file->path, &content, err))
        return false;
    if (taker->inventory->count == INVENTORY_MAX_FILES ||
        taker->bytes + content.length > INVENTORY_MAX_BYTES)
        return error_set(err, "%s is past the limit of %d files and %d MiB", file->path,
                         INVENTORY_MAX_FILES, INVENTORY_MAX_BYTES >> 20);
    taker->bytes += file->length = content.length;
    file->bytes = buffer_finish(&taker->inventory->arena, &content);
    return true;
}

/* Returns its name, even if it cannot be read, so that it can be put there by hand. */
static const char *add(struct taker *taker, const char *path, bool is_named)
{
    struct inventory *inventory = taker->inventory;
    struct inventory_file file = {arena_copy(&inventory->arena, path), name_of(taker, path),
                                  .is_named = is_named};
    struct error err;
    if (json_object_get(taker->names, file.name))
        return file.name;
    json_object_set_nocheck(taker->names, file.name, json_true());
    if (read_file(taker, &file, &err)) {
        file.moves = json_object();
        LIST_APPEND(&inventory->arena, inventory, file);
    } else {
        note_failure(taker, err.text);
    }
    return file.name;
}

/* What davit or the server writes gets a place in the new folder, but is not taken along. */
static const char *name_written(const struct taker *taker, const char *path)
{
    static const char *const places[][2] = {{"data", SCAFFOLD_ETCD_FOLDER}, {"log", "audit.log"}};
    const char *below = find_below(taker->base, path);
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (text_equal(path, json_text_at(taker->source, places[i][0])))
            return below ? arena_copy(&taker->inventory->arena, below) : places[i][1];
    return NULL;
}

/* A flag's relative path starts at the server's working folder, and any other at its file's. */
static bool follow(struct taker *taker, const char *word)
{
    AUTO_ARENA struct arena arena = {0};
    const char *own_path = taker->inventory->items[taker->scanned].path;
    const char *own_name = taker->inventory->items[taker->scanned].name;
    const char *of_flag = json_string_value(json_object_get(json_at(taker->source, "named"), word));
    const char *path =
        of_flag ? of_flag : path_resolve(&arena, path_folder(&arena, own_path), word);
    const char *name = name_written(taker, path);
    struct stat status;
    if (!name && (stat(path, &status) == 0 ? S_ISREG(status.st_mode) : errno == EACCES))
        name = add(taker, path, true);
    if (!name)
        return false;
    const char *folder = path_folder(&arena, path_resolve(&arena, "/", own_name));
    if (*word == '/' || of_flag ||
        !text_equal(path_resolve(&arena, folder, word), path_resolve(&arena, "/", name)))
        json_object_set_new(taker->inventory->items[taker->scanned].moves, word, json_string(name));
    return true;
}

static const char *follow_value(const char *key, const char *value, void *context)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts words = texts_split(&arena, value, SEPARATORS);
    if (text_equal(key, "command") || *value == '\0' || strchr(value, '\n') ||
        follow(context, value))
        return NULL;
    FOR_EACH(word, &words)
        if (!text_after(*word, "//")) /* the rest of a URL */
            follow(context, *word);
    return NULL;
}

static bool is_log_or_data(const struct taker *taker, const char *path)
{
    static const char *const endings[] = {".log", ".log.gz", ".db", ".tar", ".tar.gz", ".sock"};
    AUTO_ARENA struct arena arena = {0};
    const char *log = json_text_at(taker->source, "log");
    const char *dot = strrchr(basename(log), '.');
    /* The server puts the time before the ending of a log that it has rotated. */
    const char *stem =
        arena_format(&arena, "%.*s-", (int)(dot ? (size_t)(dot - log) : strlen(log)), log);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends(path, endings[i]))
            return true;
    return name_written(taker, path) || (*log && text_after(path, stem)) ||
           strstr(path, FILE_PARTIAL) ||
           file_is_regular(path_resolve(&arena, path, STATE_FORMAT_FILE)) ||
           file_is_folder(path_resolve(&arena, path, DATA_MEMBER "/snap"));
}

/* A script is taken along, but not a binary such as etcd. */
static bool is_program(const struct stat *status)
{
    return status->st_mode & S_IXUSR && status->st_size > FILE_MAX_BYTES;
}

/* A link to a folder is not followed, as it could lead anywhere, unless it is that of the keys. */
static void add_folder(struct taker *taker, const char *folder, int depth)
{
    AUTO_ARENA struct arena arena = {0};
    struct texts paths = {0};
    struct error err;
    if (depth > MAX_DEPTH)
        note_failure(taker,
                     arena_format(&arena, "%s is more than %d folders deep", folder, MAX_DEPTH));
    else if (!file_list_all(&arena, folder, &paths, &err))
        note_failure(taker, err.text);
    FOR_EACH(path, &paths) {
        struct stat own;
        struct stat target;
        if (is_log_or_data(taker, *path))
            continue;
        if (lstat(*path, &own) != 0 || stat(*path, &target) != 0) {
            /* These are of a link that leads nowhere, which is no loss. */
            if (errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
                note_failure(taker, arena_format(&arena, "read %s: %s", *path, strerror(errno)));
        } else if (S_ISREG(target.st_mode) && !is_program(&target)) {
            add(taker, *path, false);
        } else if (S_ISDIR(own.st_mode) ||
                   (S_ISDIR(target.st_mode) && depth == 0 && text_ends(*path, "/pki"))) {
            add_folder(taker, *path, depth + 1);
        }
    }
}

void inventory_take(const json_t *source, struct inventory *inventory)
{
    struct arena *arena = &inventory->arena;
    struct texts configs = json_to_texts(arena, json_at(source, "configs"));
    json_auto_t *names = json_object();
    if (configs.count == 0)
        return;
    struct taker taker = {inventory, source, path_folder(arena, configs.items[0]), .names = names};
    const char *word = NULL;
    json_t *path = NULL;
    inventory->data =
        json_at(source, "data") ? name_written(&taker, json_text_at(source, "data")) : NULL;
    FOR_EACH(config, &configs)
        texts_add(arena, &inventory->configs, add(&taker, *config, true));
    json_object_foreach(json_at(source, "keep"), word, path)
        add(&taker, word, true);
    json_object_foreach(json_at(source, "named"), word, path)
        if (file_is_regular(json_string_value(path)) &&
            !name_written(&taker, json_string_value(path)))
            add(&taker, json_string_value(path), true);
    for (; taker.scanned < inventory->count; taker.scanned++) {
        struct inventory_file file = inventory->items[taker.scanned];
        (void)yaml_scalars_visit(file.bytes, file.length, follow_value, &taker, NULL);
    }
    if (file_is_regular(path_resolve(arena, taker.base, SCAFFOLD_FORMAT_FILE)))
        add_folder(&taker, taker.base, 0);
}

void inventory_clear(struct inventory *inventory)
{
    FOR_EACH(file, inventory)
        json_decref(file->moves);
    arena_clear(&inventory->arena);
}

struct mover {
    struct arena arena;
    const json_t *moves;
    const char *folder;
};

static const char *move_value(const char *key, const char *value, void *context)
{
    (void)key;
    struct mover *mover = context;
    struct buffer moved = {0};
    bool is_whole = json_object_get(mover->moves, value) != NULL;
    for (const char *next = value; *next;) {
        size_t length = is_whole ? strlen(next) : MAX(strcspn(next, SEPARATORS), 1);
        const char *word = arena_slice(&mover->arena, next, length);
        const char *name = json_string_value(json_object_get(mover->moves, word));
        buffer_add_text(&moved, name ? path_resolve(&mover->arena, mover->folder, name) : word);
        next += length;
    }
    const char *text = buffer_finish(&mover->arena, &moved);
    return text_equal(text, value) ? NULL : text;
}

void inventory_move(const struct inventory_file *file, const char *folder, struct buffer *content)
{
    struct mover mover = {.moves = file->moves, .folder = folder};
    if (json_object_size(file->moves) == 0 ||
        !yaml_scalars_visit(file->bytes, file->length, move_value, &mover, content)) {
        buffer_clear(content);
        buffer_add(content, file->bytes, file->length);
    }
    arena_clear(&mover.arena);
}
