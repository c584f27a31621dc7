/* Lines on standard error. Control characters are escaped, so one call is always one line.
 * If that is systemd's journal, each line starts with its priority. */
#pragma once

#include "lib/base/memory.h"

/* From now on, each line is a JSON object with time, source, message and, for ours, level. */
void log_use_json(void);

void log_info(const char *format, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* Passes on a line that another program wrote, under that program's name and with one of syslog's
 * priorities. */
void log_relay(const char *program, int priority, const char *line);

/* From now on, `listener` is also given each warning and error. `level` is one of those words. */
void log_set_listener(void (*listener)(const char *level, const char *message, void *context),
                      void *context);

/* Between these two, a thread does the writing, so that neither a reader nor a disk that stalls can
 * stall the loop: lines wait in a bounded backlog, and past that are counted and lost. The thread
 * gets the caller's signal mask. Detaching gives it a last moment to catch up. */
void log_attach(void);
void log_detach(void);
