#include "lib/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy first, as an argument may point into the error itself. */
PRINTF_LIKE(3, 0)
static void compose(struct error *err, const char *cause, const char *format, va_list arguments)
{
    AUTO_FREE char *lead = memory_format_list(format, arguments);
    AUTO_FREE char *whole = memory_format("%s%s%s", lead, cause ? ": " : "", cause ? cause : "");
    snprintf(err->text, sizeof err->text, "%s", whole);
}

void error_write(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    err->is_timeout = false;
}

void error_write_system(struct error *err, const char *format, ...)
{
    int number = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror(number), format, arguments);
    va_end(arguments);
    err->is_timeout = false;
    errno = number;
}

void error_write_prefix(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->text, format, arguments);
    va_end(arguments);
}
