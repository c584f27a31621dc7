/* How grave a line of a child's log is, as that child marked it. */
#pragma once

/* One of syslog's priorities; LOG_INFO if the line has no mark. */
int line_priority(const char *line);
