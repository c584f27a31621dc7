/* A failure's description: written once, given context by each caller, printed by the one that
 * decides what to do. Each macro gives false, so that `return error_set(...)` fails. */
#pragma once

#include "lib/base/memory.h"

#include <stdbool.h>

struct error {
    char text[2048]; /* longer text is cut */
    bool is_timeout; /* Another try may work. Adding a prefix does not clear this. */
};

void error_write(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_system(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Macros, so that the compiler and the analyzer can see the `false`. */
static inline bool error_failed(void)
{
    return false;
}

#define error_set(...) (error_write(__VA_ARGS__), error_failed())

/* Like error_set, followed by errno's text. errno is kept. */
#define error_system(...) (error_write_system(__VA_ARGS__), error_failed())

/* Puts "context: " in front of what is there. */
#define error_prefix(...) (error_write_prefix(__VA_ARGS__), error_failed())
