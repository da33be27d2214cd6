#include "fuzz.h"

#include "base/clock.h"
#include "base/size.h"

void fuzz(struct ctx *c, struct bytes input)
{
    int64_t value, again;

    if (size_parse(c, input.data, &value))
        require(value >= 0 && size_parse(c, size_format_exact(c, value), &again) && again == value);
    if (clock_parse(input.data, &value) && value >= 0
        && strlen(clock_rfc3339(c, value)) == strlen("YYYY-MM-DDTHH:MM:SSZ"))
        require(clock_parse(clock_rfc3339(c, value), &again) && again == value);
}
