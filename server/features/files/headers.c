#include "server/features/files/headers.h"

#include "base/crypto.h"

#include <sys/param.h>

enum { MAX_METADATA_BYTES = 8000 };

bool range_read(struct ctx *c, const char *header, int64_t total, struct range *range)
{
    char **ends = text_split(c, text_starts(header, "bytes=") ? text_trim(c, header + strlen("bytes=")) : "", '-');
    int64_t first = 0, last = INT64_MAX;

    *range = (struct range){0, total};
    if (!ends[1] || ends[2] || (!*ends[0] && !*ends[1]) || (*ends[0] && !text_to_int(ends[0], &first))
        || (*ends[1] && !text_to_int(ends[1], &last)) || last < first)
        return true;
    if (*ends[0])
        *range = (struct range){first, MIN(last, total - 1) - first + 1, true};
    else
        *range = (struct range){MAX(total - last, 0), MIN(last, total), true};
    return range->size > 0;
}

bool upload_metadata_read(struct ctx *c, const char *header, struct upload_metadata *metadata)
{
    *metadata = (struct upload_metadata){0};
    if (strlen(header) > MAX_METADATA_BYTES || !text_is_utf8(header, strlen(header)))
        return fail(c, E_MALFORMED, "Upload-Metadata must be text of at most %d bytes.", MAX_METADATA_BYTES);
    for (char **pair = text_split(c, header, ','); *pair; pair++) {
        char **words = text_split(c, text_trim(c, *pair), ' ');
        struct bytes value;

        if (!words[1] || !text_has_word("path replace executable", words[0]))
            continue;
        if (!base64_decode(c, words[1], &value))
            return fail(c, E_MALFORMED, "In Upload-Metadata, the value of %s must be in base64.", words[0]);
        value.data = text_from(c, value.data, value.size);
        if (text_equal(words[0], "replace"))
            metadata->replaces = text_has_word("true yes 1", text_lower(c, value.data));
        else if (text_equal(words[0], "executable"))
            metadata->is_executable = text_has_word("true yes 1", text_lower(c, value.data));
        else if (value.size)
            metadata->path = value;
    }
    return metadata->path.size || fail_field(c, "path", "Upload-Metadata must have `path`: where the file is to go.");
}
