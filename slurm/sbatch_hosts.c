/* Writes a list of nodes as sbatch does: gpu1,gpu2,gpu4 becomes gpu[1-2,4]. */
#include "slurm/sbatch_options.h"

#include <stdlib.h>

struct host {
    const char *prefix, *digits;
};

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

    while (start && length - start < 9 && strchr(DIGITS, name[start - 1]))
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
