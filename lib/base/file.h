/* Reading and writing whole files and folders. Errors name the operation and the path. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"
#include "lib/base/texts.h"

#include <stdint.h>
#include <sys/types.h>

enum {
    FILE_MAX_BYTES = 8 << 20
};

/* In the name of a file that is still being written. */
#define FILE_PARTIAL ".davit-partial-"

#define AUTO_CLOSE CLEANUP(file_close)

/* What a worker is doing with files, so that the loop can tell that it is stuck, and on what. */
struct file_trace {
    _Atomic int64_t since_ms; /* 0 between calls */
    char path[1024];          /* of the last call */
};

/* For this thread, from now on. */
void file_trace_calls(struct file_trace *trace);

/* Marks the rest of a block as one call on this file, or on the last one if it is given NULL. The
 * functions of this header that workers use mark themselves. */
#define FILE_CALL(path)                                                                            \
    CLEANUP(file_call_end) __attribute__((unused)) int64_t file_call = file_call_begin(path)
int64_t file_call_begin(const char *path);
void file_call_end(const int64_t *outer_since_ms);

/* Closes the descriptor unless it is -1, and sets it to -1. */
void file_close(int *fd);

/* Append up to FILE_MAX_BYTES to `content`; more is an error. */
bool file_read(const char *path, struct buffer *content, struct error *err);
bool file_read_from(int fd, const char *name, struct buffer *content, struct error *err);

/* The same, as a text in the arena. */
bool file_read_text(struct arena *arena, const char *path, const char **text, struct error *err);

/* A regular file that is not empty, in memory for reading. Starts zeroed. */
struct file_mapping {
    const char *bytes;
    size_t length;
};

#define AUTO_MAPPING CLEANUP(file_unmap)

bool file_map(const char *path, struct file_mapping *mapping, struct error *err);
void file_unmap(struct file_mapping *mapping);

/* Gives back the memory of all or part of a mapping, which can still be read. */
void file_mapping_evict(struct file_mapping part);

/* Sets errno on failure. */
bool file_write_all(int fd, const void *bytes, size_t length);

/* Fails if the path exists. */
bool file_create(const char *path, const char *text, mode_t mode, struct error *err);

/* Writes a file of mode 0600 so that a reader sees the old content or the new, never a part. */
bool file_replace(const char *path, const char *text, struct error *err);

/* The same for a file of the user's: it follows symbolic links, keeps the mode and the owner, and
 * outlasts a power cut. One that no other file can replace, such as a mount point, one with hard
 * links or one in a read-only folder, is written in place. */
bool file_rewrite(const char *path, const char *text, struct error *err);

/* A private file that is written bit by bit, and then takes its path in one step. Starts zeroed. */
struct file_draft {
    int fd;
    const char *target;
    const char *partial; /* NULL unless it is open and unpublished */
};

#define AUTO_DRAFT CLEANUP(file_draft_discard)

bool file_draft_open(struct arena *arena, const char *path, struct file_draft *draft,
                     struct error *err);
bool file_draft_publish(struct file_draft *draft, struct error *err);
void file_draft_discard(struct file_draft *draft);

/* Removes what a killed file_rewrite or draft of this path has left. */
void file_remove_partials(const char *path);

/* Makes a path's creation or renaming outlast a power cut. */
bool file_sync_entry(const char *path, struct error *err);

/* A text that changes whenever the file does, or another takes its place; "" if there is none. */
const char *file_stamp(struct arena *arena, const char *path);

/* The same, but blind to a change of mode, owner or label. */
const char *file_content_stamp(struct arena *arena, const char *path);

/* The path, or else the nearest folder above it that exists. */
const char *file_nearest(struct arena *arena, const char *path);

/* Returns a descriptor that holds the folder's lock, or -1 with errno set: to EWOULDBLOCK if
 * another process holds it and we do not wait, and to ENOENT if the last holder removed the folder.
 */
int file_lock_folder(const char *path, bool waits);

bool file_is_folder(const char *path);
bool file_is_regular(const char *path);
bool file_is_pipe(const char *path);

/* Whether it can be read only once: a pipe, standard input or another inherited descriptor. */
bool file_is_stream(const char *path);

/* Like mkdir -p. Only the folders that it makes get `mode`. */
bool file_make_folders(const char *path, mode_t mode, struct error *err);

/* Appends the paths of a folder's entries, sorted, without those whose name starts with a dot. */
bool file_list(struct arena *arena, const char *folder, struct texts *paths, struct error *err);

/* The same with those, but for "." and "..". */
bool file_list_all(struct arena *arena, const char *folder, struct texts *paths, struct error *err);

/* Like rm -r. Follows no symbolic link, and stays on one file system. */
bool file_remove_tree(const char *path, struct error *err);

/* Like chown -R, in the same way. */
bool file_give_tree(const char *path, uid_t user, gid_t group, struct error *err);
