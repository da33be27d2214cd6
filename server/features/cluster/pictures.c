#include "server/features/cluster/pictures.h"

#include "base/clock.h"

#include <sys/param.h>

enum { MOST_LARGE_NODES = 24, MOST_CELLS = 64, LEAST_DAYS = 7, MOST_DAYS = 91, TICKS = 7 };
enum { MINE, GROUPS, OTHERS, REST, KIND_COUNT };

/* What a GPU is that no job holds: its class in the style sheet, and its name. */
struct rest {
    const char *class, *words;
};

static struct rest rest_of(const struct cluster_node *node)
{
    if (text_equal(node->state, "POWERED_DOWN"))
        return (struct rest){"asleep", "free once it has powered up"};
    if (node->is_available)
        return (struct rest){"free", "free"};
    if (text_has_word("RESERVED MAINTENANCE", node->state))
        return (struct rest){"kept", "reserved"};
    return (struct rest){"out", "out of service"};
}

static json_t *draw_node(struct ctx *c, const struct cluster_node *node, const json_t *mine, const json_t *of_groups)
{
    struct rest rest = rest_of(node);
    const char *classes[KIND_COUNT] = {"mine", "ours", "used", rest.class};
    const char *words[KIND_COUNT] = {"mine", "my group's", "in use by others", rest.words};
    int64_t total = node_gpu_count(node, ""), used = 0, counts[KIND_COUNT];
    struct buffer summary = buffer_new(c);
    json_t *cells = j_array(c), *types = j_array(c);

    EACH (gpus, node->gpus) {
        used += MIN(gpus->used, gpus->total);
        j_push(types, *gpus->type ? gpus->type : "GPU");
    }
    counts[MINE] = MIN(j_key_int(mine, node->name), used);
    counts[GROUPS] = MIN(j_key_int(of_groups, node->name), used - counts[MINE]);
    counts[OTHERS] = used - counts[MINE] - counts[GROUPS];
    counts[REST] = total - used;
    for (size_t kind = 0; kind < KIND_COUNT; kind++) {
        json_t *cell = j_own(c, json_string(classes[kind]));

        for (int64_t i = 0; i < counts[kind] && json_array_size(cells) < MOST_CELLS; i++)
            j_push(cells, cell);
        if (counts[kind])
            buffer_format(&summary, "%s%" PRId64 " %s", summary.size ? ", " : "", counts[kind], words[kind]);
    }
    if (!total)
        buffer_format(&summary, "%" PRId64 " of %" PRId64 " CPUs in use", node->cpus_used, node->cpus);
    return OBJECT(c, {"name", J(node->name)}, {"state", J(node->state)}, {"cells", J(cells)}, {"types", J(types)},
                  {"rest", J(rest.class)}, {"summary", J(summary.data)});
}

static const char *percent(struct ctx *c, int64_t part, int64_t whole)
{
    return text_format(c, "%.2f%%", 100.0 * (double)part / (double)whole);
}

/* Whole days from today, in UTC, and a number of them that its ticks divide. */
static json_t *draw_timeline(struct ctx *c, struct reservations reservations)
{
    int64_t now = clock_now() / HOUR * HOUR, first = now / DAY * DAY, days = LEAST_DAYS;
    json_t *bars = j_array(c), *ticks = j_array(c);

    EACH (each, reservations)
        days = MAX(days, MIN((each->ends_at - first + TICKS * DAY - 1) / (TICKS * DAY) * TICKS, MOST_DAYS));
    int64_t span = days * DAY;
    for (int64_t i = 0; i < TICKS; i++)
        j_push(ticks, clock_format(c, first + i * span / TICKS, "%-d %b"));
    EACH (each, reservations) {
        int64_t least = span / 150, start = MIN(MAX(each->starts_at - first, 0), span - least);
        json_t *bar = reservation_to_json(c, each);

        j_set(bar, "x", percent(c, start, span));
        j_set(bar, "width", percent(c, MAX(MIN(each->ends_at - first, span) - start, least), span));
        j_push(bars, bar);
    }
    return OBJECT(c, {"bars", J(bars)}, {"ticks", J(ticks)}, {"now", J(percent(c, now - first, span))});
}

json_t *draw_map(struct ctx *c, struct cluster_nodes nodes)
{
    json_t *map = j_array(c);

    EACH (node, nodes)
        j_push(map, draw_node(c, node, NULL, NULL));
    return map;
}

bool draw_pictures(struct ctx *c, struct request *r, struct cluster_nodes nodes, json_t *plain_map,
                   struct reservations reservations)
{
    json_t *map = plain_map, *mine, *of_groups;

    if (!cluster_my_gpus(c, &mine, &of_groups))
        return false;
    if (json_object_size(mine) || json_object_size(of_groups)) {
        map = j_own(c, json_copy(plain_map));
        EACH (node, nodes)
            if (json_object_get(mine, node->name) || json_object_get(of_groups, node->name))
                json_array_set(map, (size_t)(node - nodes.items), draw_node(c, node, mine, of_groups));
    }
    j_set(r->view, "map", map);
    j_set(r->view, "is_dense", (bool)(nodes.count > MOST_LARGE_NODES));
    j_set(r->view, "has_table", (bool)(nodes.count <= MOST_LARGE_NODES || input_flag(r, "table")));
    j_set(r->view, "timeline", reservations.count ? draw_timeline(c, reservations) : NULL);
    return true;
}
