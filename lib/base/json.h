/* Small additions to jansson. Values are borrowed unless a comment says otherwise. */
#pragma once

#include "lib/base/texts.h"

#include <jansson.h>

/* The value at a path of dot-separated keys, such as "metadata.name", or NULL. Not for paths that
 * come from input. */
json_t *json_at(const json_t *object, const char *path);

/* The string at such a path, or "" if there is none. */
const char *json_text_at(const json_t *object, const char *path);

/* Parses what a Go program wrote. One odd object must not make a whole list unreadable, so what
 * jansson refuses is approximated: a NUL in a key, an integer over 63 bits, and very deep nesting.
 * A new reference, or NULL. */
json_t *json_decode(const char *bytes, size_t length);

/* The same, but a NUL in a string is replaced too, so that no text can pass for a shorter one. */
json_t *json_decode_without_nul(const char *bytes, size_t length);

/* About how many bytes of memory the parsed text would take, which can be a hundred times its own.
 * With a `key`, only the member of that name counts, in an object right below the outermost. */
size_t json_weigh(const char *bytes, size_t length, const char *key);

/* A new copy of every object and array in the value, which shares the strings and numbers. */
json_t *json_copy_containers(json_t *value);

bool json_array_has(const json_t *array, const json_t *item);
bool json_array_has_text(const json_t *array, const char *text);

/* "object", "integer" and so on, as in a schema. */
const char *json_type_name(const json_t *value);

/* The object under this key, which is made if anything else is there. */
json_t *json_open_object(json_t *owner, const char *key);

/* A new object with a key for each string of the array, and a new array of such a set's keys. */
json_t *json_set_of(const json_t *array);
json_t *json_sorted_keys(json_t *set);

/* Sets the members of `over[key]` in `base[key]`, which is made if it must be. */
void json_overlay_member(json_t *base, const json_t *over, const char *key);

/* A new string made of any bytes: those that are not printable UTF-8 are escaped. */
json_t *json_printable(const char *text);

/* A new array of such strings. */
json_t *json_from_texts(const struct texts *texts);

/* The strings of an array, or the keys of an object. */
struct texts json_to_texts(struct arena *arena, json_t *container);

/* The flag for json_dumps that prints 0.1 as that, unless some number would then lose a digit. */
size_t json_precision(const json_t *value);

/* json_dumps, then yaml_text_escape: for a terminal, and for server-side apply, which reads its
 * body as YAML. */
char *json_dump_safely(const json_t *value, size_t flags);

/* Indented JSON with sorted keys and a final newline. */
const char *json_to_pretty(struct arena *arena, const json_t *value);
