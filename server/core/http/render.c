/* The part of template.h that fills a parsed template in. */
#include "server/core/http/template.h"

#include "server/core/http/template_tree.h"

enum { KNOWN_NAMES = 256 };

/* What a name means in each row of a table, so that it is looked up once and not in every row. */
struct known_name {
    const struct node *node;
    const struct walk *walk;
    int column;        /* -1: the table has none of that name */
    struct cell outer; /* what it is then */
};

/* A table that is being gone through. */
struct walk {
    const struct table *table;
    const struct cell *row;
};

struct frame {
    struct cell value;
    const struct walk *walk; /* in its place, for a row */
    const struct frame *outer;
    int depth;
};

struct renderer {
    struct buffer *out;
    struct known_name *known; /* by the number of a name */
};

static int find_column(const struct table *table, const struct node *node)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (*table->names[i] == *node->text.data && strncmp(table->names[i], node->text.data, node->first_size) == 0
            && !table->names[i][node->first_size])
            return (int)i;
    return -1;
}

/* The part of a name after its first dot. */
static struct cell follow_rest(const struct node *node, struct cell value)
{
    return node->first_size == node->text.size
             ? value
             : cell_of_json(j_get(cell_as_json(value), node->text.data + node->first_size + 1));
}

static struct cell look_up(const struct renderer *renderer, const struct node *node, const struct frame *frame)
{
    for (; frame; frame = frame->outer) {
        const struct walk *walk = frame->walk;
        if (!walk) {
            json_t *member = frame->value.type == CELL_JSON
                               ? json_object_getn(frame->value.json, node->text.data, node->first_size)
                               : NULL;
            if (member)
                return follow_rest(node, cell_of_json(member));
            continue;
        }
        struct known_name *known = &renderer->known[node->number % KNOWN_NAMES];
        if (known->node != node || known->walk != walk) {
            int column = find_column(walk->table, node);
            *known = (struct known_name){node, walk, column,
                                         column < 0 ? look_up(renderer, node, frame->outer) : (struct cell){0}};
        }
        if (known->column < 0)
            return known->outer;
        if (walk->row[known->column].type != CELL_ABSENT)
            return follow_rest(node, walk->row[known->column]);
    }
    return (struct cell){CELL_ABSENT};
}

static struct cell evaluate(const struct renderer *renderer, const struct node *node, const struct frame *frame)
{
    struct cell value = node->first_size ? look_up(renderer, node, frame) : frame->value;

    for (const struct applied_filter *applied = node->filters; applied; applied = applied->next)
        value = applied->filter->apply(renderer->out->c, value, applied->argument);
    return value;
}

static bool is_true(struct cell value)
{
    switch (value.type) {
    case CELL_FLAG:
    case CELL_INTEGER:
        return value.integer;
    case CELL_REAL:
        return value.real != 0;
    case CELL_TEXT:
        return *value.text;
    case CELL_JSON:
        return json_is_object(value.json) || json_array_size(value.json);
    case CELL_TABLE:
        return value.table->row_count;
    default:
        return false;
    }
}

static void add_escaped(struct buffer *out, const char *text)
{
    static const char *const entities[256] = {
        ['\0'] = "", ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;", ['\''] = "&#39;"};

    for (;; text++) {
        const char *start = text;
        while (!entities[(unsigned char)*text])
            text++;
        buffer_add_bytes(out, start, (size_t)(text - start));
        if (!*text)
            return;
        buffer_add(out, entities[(unsigned char)*text]);
    }
}

static void render_nodes(const struct renderer *renderer, const struct node *node, const struct frame *frame);

static void render_section(const struct renderer *renderer, const struct node *nodes, struct cell value,
                           const struct frame *outer)
{
    struct frame inner = {value, NULL, outer, outer->depth + 1};

    if (value.type == CELL_TABLE) {
        struct walk *walk = NEW(renderer->out->c, struct walk, 1); /* its address tells it from all others */
        walk->table = value.table;

        inner.walk = walk;
        for (size_t i = 0; i < value.table->row_count; i++) {
            walk->row = value.table->rows[i];
            render_nodes(renderer, nodes, &inner);
        }
    } else if (value.type == CELL_JSON && json_is_array(value.json)) {
        for (size_t i = 0; i < json_array_size(value.json); i++) {
            inner.value = cell_of_json(json_array_get(value.json, i));
            render_nodes(renderer, nodes, &inner);
        }
    } else {
        render_nodes(renderer, nodes, &inner);
    }
}

static void render_nodes(const struct renderer *renderer, const struct node *node, const struct frame *frame)
{
    struct buffer *out = renderer->out;

    for (; node && frame->depth < MAX_DEPTH; node = node->next) {
        if (node->type == TEXT) {
            buffer_add_bytes(out, node->text.data, node->text.size);
        } else if (node->type == PARTIAL) {
            render_nodes(renderer, node->partial->nodes,
                         &(struct frame){frame->value, frame->walk, frame->outer, frame->depth + 1});
        } else {
            struct cell value = evaluate(renderer, node, frame);

            if (node->type == VALUE)
                add_escaped(out, cell_written(out->c, value));
            else if (node->type == SECTION && is_true(value))
                render_section(renderer, node->children, value, frame);
            else if (node->type == INVERTED && !is_true(value))
                render_nodes(renderer, node->children, frame);
        }
    }
}

void templates_render(const struct templates *set, const char *name, struct template_input input, struct buffer *out)
{
    const struct templates *template = templates_find(set, name);
    struct frame outer = {cell_of_json(input.outer)}, value = {cell_of_json(input.value), NULL, &outer, 1};

    if (!template)
        return;
    struct renderer renderer = {out, NEW(out->c, struct known_name, KNOWN_NAMES)};
    if (!input.items) {
        render_nodes(&renderer, template->nodes, &value);
        return;
    }
    /* The value may be shared, so the list gets its name from a table of one cell. */
    struct cell *row = &(struct cell){CELL_TABLE, .table = input.items};
    struct table named = {1, 1, (const char *[]){"items"}, &row};
    render_section(&renderer, template->nodes, (struct cell){CELL_TABLE, .table = &named}, &value);
}
