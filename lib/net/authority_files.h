/* Puts the PEM text of authorities in files in memory, as libcurl 7.76 takes them only by path. */
#pragma once

#include <stddef.h>

struct authority_file;

/* It starts zeroed. */
struct authority_files {
    struct authority_file *latest; /* to be taken */
    size_t made;
};

/* The file with this text, which stays until it is released. NULL on failure, with errno set. */
struct authority_file *authority_files_take(struct authority_files *files, const char *pem);

/* Accepts NULL. */
void authority_file_release(struct authority_file *file);

/* No other text of the set ever has the same path. */
const char *authority_file_path(const struct authority_file *file);

/* Every file must have been released. */
void authority_files_clear(struct authority_files *files);
