/* Files that the build puts into the program (cmake/embed.py). */
#pragma once

#include "base/text.h"

/* A table of them is sorted by name and ends with {0}. Each content is followed by a NUL. */
struct embedded_file {
    const char *name;
    struct bytes content;
};
