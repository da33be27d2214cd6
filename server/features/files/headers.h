/* What the headers of a download and of an upload ask for. */
#pragma once

#include "base/text.h"

struct range {
    int64_t offset, size;
    bool is_part;
};

/* False if nothing of the file is in it. As RFC 9110 allows, several ranges, or one that makes no sense, give it all.
 */
bool range_read(struct ctx *c, const char *header, int64_t total, struct range *range);

struct upload_metadata {
    struct bytes path; /* as it was given, and never empty */
    bool replaces, is_executable;
};

/* "path BASE64,replace BASE64". Other keys are not read. */
MUST_USE bool upload_metadata_read(struct ctx *c, const char *header, struct upload_metadata *metadata);
