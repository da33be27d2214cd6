#include "slurm/hostlist.h"

enum { MAX_HOSTS = 10000, MAX_NAME_BYTES = 255 };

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
