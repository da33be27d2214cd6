/* Checks a list of nodes, and writes one as sbatch does: gpu1,gpu2,gpu4 becomes gpu[1-2,4]. */
#include "slurm/sbatch_options.h"

#include <stdlib.h>
#include <sys/param.h>

#define HOST_FORMS "names of nodes such as gpu1,gpu3 or gpu[1-4]"

enum { MAX_HOSTS = 10000, MAX_NAME_BYTES = 255, MAX_BRACKETS = 4, MAX_DIGITS = 9 };

struct host {
    const char *prefix, *digits;
};

/* What a part of a list stands for: so many names, the longest of so many bytes. */
struct extent {
    int64_t count;
    size_t bytes;
};

static bool measure_number(const char **at, int64_t *number, struct extent *extent)
{
    size_t digits = strspn(*at, DIGITS);

    *number = strtoll(*at, NULL, 10);
    *at += digits;
    extent->bytes = MAX(extent->bytes, digits);
    return digits && digits <= MAX_DIGITS;
}

/* Moves *at past [1-4,7]. */
static bool measure_brackets(const char **at, struct extent *extent)
{
    do {
        int64_t low, high;

        ++*at;
        if (!measure_number(at, &low, extent))
            return false;
        high = low;
        if (**at == '-') {
            ++*at;
            if (!measure_number(at, &high, extent) || high < low)
                return false;
        }
        extent->count += high - low + 1;
    } while (**at == ',');
    return *(*at)++ == ']';
}

/* Moves *at past rack[1-2]gpu[1-4]. */
static bool measure_names(struct ctx *c, const char **at, struct extent *names)
{
    for (int brackets = 0;; brackets++) {
        size_t plain = strspn(*at, LOWER UPPER DIGITS "_.-");
        struct extent numbers = {0};

        names->bytes += plain;
        *at += plain;
        if (!**at || **at == ',')
            return true;
        if (**at != '[' || brackets == MAX_BRACKETS || !measure_brackets(at, &numbers))
            return fail(c, E_INVALID, HOST_FORMS);
        names->count = MIN(names->count * numbers.count, MAX_HOSTS + 1);
        names->bytes += numbers.bytes;
    }
}

bool sbatch_check_hosts(struct ctx *c, const char *hostlist)
{
    int64_t count = 0;

    for (const char *at = hostlist; *(at += strspn(at, ","));) {
        struct extent names = {.count = 1};

        if (!measure_names(c, &at, &names))
            return false;
        if (names.bytes > MAX_NAME_BYTES)
            return fail(c, E_INVALID, "names of at most %d characters", MAX_NAME_BYTES);
        if ((count += names.count) > MAX_HOSTS)
            return fail(c, E_INVALID, "at most 10,000 nodes");
    }
    return count || fail(c, E_INVALID, HOST_FORMS);
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    int order = strcmp(a->prefix, b->prefix);

    order = order ? order : (int)strlen(a->digits) - (int)strlen(b->digits);
    return order ? order : strcmp(a->digits, b->digits);
}

static struct host split_name(struct ctx *c, const char *name)
{
    size_t length = strlen(name), start = length;

    while (start && length - start < MAX_DIGITS && strchr(DIGITS, name[start - 1]))
        start--;
    return (struct host){text_from(c, name, start), name + start};
}

static bool follows(struct ctx *c, const struct host *a, const struct host *b)
{
    return text_equal(text_format(c, "%0*lld", (int)strlen(a->digits), strtoll(a->digits, NULL, 10) + 1), b->digits);
}

static void add_group(struct ctx *c, const struct host *first, const struct host *last, struct buffer *text)
{
    buffer_format(text, "%s%s%s%s", text->size ? "," : "", first->prefix, first < last ? "[" : "", first->digits);
    for (const struct host *host = first + 1; host <= last; host++) {
        if (!follows(c, host - 1, host))
            buffer_format(text, ",%s", host->digits);
        else if (host == last || !follows(c, host, host + 1))
            buffer_format(text, "-%s", host->digits);
    }
    buffer_add(text, first < last ? "]" : "");
}

char *sbatch_ranged_hosts(struct ctx *c, const json_t *names, bool keeps_order)
{
    size_t count = json_array_size(names);
    struct host *hosts = NEW(c, struct host, count + 1);
    struct buffer text = buffer_new(c);

    for (size_t i = 0; i < count; i++)
        hosts[i] = split_name(c, json_string_value(json_array_get(names, i)));
    if (!keeps_order)
        qsort(hosts, count, sizeof *hosts, compare_hosts);
    for (size_t first = 0, last; first < count; first = last + 1) {
        for (last = first; last + 1 < count && *hosts[first].digits && *hosts[last + 1].digits
                           && text_equal(hosts[first].prefix, hosts[last + 1].prefix);)
            last++;
        add_group(c, &hosts[first], &hosts[last], &text);
    }
    return text.data;
}
