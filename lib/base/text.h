/* Questions about one piece of text, and conversions from it. */
#pragma once

#include "lib/base/arena.h"

#include <stdbool.h>
#include <stdint.h>

/* These treat NULL as a text that is unset, and equal only to itself. */
bool text_is_set(const char *text);
bool text_equal(const char *left, const char *right);
bool text_equal_any_case(const char *left, const char *right);

/* Returns what follows `prefix`, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* True if `word` occurs with no letter, digit or hyphen touching it, a leading "--" aside. */
bool text_has_word(const char *text, const char *word);

/* The length of the UTF-8 character that the text starts with, or 0 if that is not valid. */
size_t text_read_character(const char *text, uint32_t *code);

/* ASCII's control characters, and U+0080 to U+009F. */
bool text_has_control(const char *text);

/* Whether `text_printable` would leave it as it is. */
bool text_is_printable(const char *text);

/* The caller frees the copy, which has \xNN for control characters but tab, and for bad UTF-8. */
char *text_printable(const char *text);

char *text_trim(struct arena *arena, const char *text);
char *text_lower(struct arena *arena, const char *text); /* only ASCII changes */

/* Decimal, with an optional sign. */
bool text_parse_integer(const char *text, int64_t *number);

/* The spellings of YAML 1.1, in any letter case: true, yes, on, y and their opposites. */
bool text_parse_bool(const char *text, bool *truth);

/* Go's notation, such as "1m30s" or "1.5h". */
bool text_parse_duration(const char *text, int64_t *duration_ms);

/* A shell word that stands for the text. */
const char *text_shell_quote(struct arena *arena, const char *text);

/* FNV-1a: quick and stable, and no defence against a chosen collision. */
uint64_t text_hash(const char *text);

/* Two lower-case digits for each byte. */
const char *text_hexadecimal(struct arena *arena, const void *bytes, size_t length);

/* Such as "31.2 MiB". */
const char *text_size(struct arena *arena, int64_t bytes);
