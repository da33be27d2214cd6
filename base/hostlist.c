#include "base/hostlist.h"

#include <stdlib.h>

enum { MAX_HOSTS = 10000, MAX_NAME_BYTES = 255, MAX_DIGITS = 10 };

static void expand(struct ctx *c, const char *done, const char *rest, json_t *hosts)
{
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;

    if (!close || strlen(done) > MAX_NAME_BYTES) {
        j_push(hosts, text_format(c, "%s%s", done, rest));
        return;
    }
    for (char **range = text_split(c, text_from(c, open + 1, (size_t)(close - open - 1)), ','); *range; range++) {
        char *high_text = *range;
        const char *low_text = strsep(&high_text, "-");
        int64_t low, high;

        if (json_array_size(hosts) >= MAX_HOSTS)
            return;
        if (!text_to_int(low_text, &low) || !text_to_int(high_text ? high_text : low_text, &high) || low > high
            || high > INT32_MAX) {
            j_push(hosts, text_format(c, "%s%s", done, rest));
            return;
        }
        for (; low <= high && json_array_size(hosts) < MAX_HOSTS; low++)
            expand(c, text_format(c, "%s%.*s%0*" PRId64, done, (int)(open - rest), rest, (int)strlen(low_text), low),
                   close + 1, hosts);
    }
}

json_t *hostlist_expand(struct ctx *c, const char *hostlist)
{
    json_t *hosts = j_array(c);
    bool in_brackets = false;

    for (const char *start = hostlist, *at = hostlist; json_array_size(hosts) < MAX_HOSTS; at++) {
        in_brackets = *at == '[' || (in_brackets && *at != ']');
        if (*at && (*at != ',' || in_brackets))
            continue;
        if (at > start)
            expand(c, "", text_from(c, start, (size_t)(at - start)), hosts);
        if (!*at)
            break;
        start = at + 1;
    }
    return hosts;
}

/* `ranges` is what follows a bracket, such as "01-03,7]". A number is padded as the range's first is. */
static bool is_in_ranges(const char *ranges, const char *digits, size_t size)
{
    long long number = 0;

    for (size_t i = 0; i < size; i++)
        number = number * 10 + digits[i] - '0';
    for (char *end; strspn(ranges, DIGITS); ranges = end + (*end == ',')) {
        size_t width = strspn(ranges, DIGITS);
        long long low = strtoll(ranges, &end, 10), high = *end == '-' ? strtoll(end + 1, &end, 10) : low;

        if (number >= low && number <= high && (size == width || (size > width && *digits != '0')))
            return true;
    }
    return false;
}

/* One part of a list, up to its comma. */
static bool part_has(const char *part, const char *name)
{
    size_t plain = strcspn(part, "[,");
    const char *close = strchr(part, ']');

    if (strncmp(part, name, plain) != 0)
        return false;
    if (part[plain] != '[' || !close)
        return part[plain] != '[' && !name[plain];
    name += plain;
    for (size_t size = 1; size <= strspn(name, DIGITS) && size <= MAX_DIGITS; size++)
        if (is_in_ranges(part + plain + 1, name, size) && part_has(close + 1, name + size))
            return true;
    return false;
}

bool hostlist_has(const char *hostlist, const char *name)
{
    bool in_brackets = false;

    for (const char *at = hostlist; *at && *name; at++) {
        if ((at == hostlist || (at[-1] == ',' && !in_brackets)) && part_has(at, name))
            return true;
        in_brackets = *at == '[' || (in_brackets && *at != ']');
    }
    return false;
}
