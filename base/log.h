/* One line per event on standard error. Control characters are escaped, so users' text cannot forge a line. */
#pragma once

#include "base/ctx.h"

PRINTF(2) void log_line(const char *level, const char *format, ...);

/* Leaves out all but errors. Call it before any thread starts. */
void log_only_errors(void);
#define log_info(...) log_line("info", __VA_ARGS__)
#define log_warning(...) log_line("warning", __VA_ARGS__)
#define log_error(...) log_line("error", __VA_ARGS__)
