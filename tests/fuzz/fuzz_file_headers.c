#include "fuzz.h"

#include "server/features/files/headers.h"

void fuzz(struct ctx *c, struct bytes input)
{
    static const int64_t totals[] = {0, 1, 1000, INT64_MAX};
    struct upload_metadata metadata;
    struct range range;

    for (size_t i = 0; i < COUNT(totals); i++)
        if (range_read(c, input.data, totals[i], &range))
            require(range.offset >= 0 && range.size <= totals[i] - range.offset
                    && (range.is_part ? range.size > 0 : range.size == totals[i]));
    if (upload_metadata_read(c, input.data, &metadata))
        require(metadata.path.size && metadata.path.size < input.size && !metadata.path.data[metadata.path.size]);
}
