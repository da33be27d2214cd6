/* The part of template.h that fills a parsed template in. */
#include "server/core/http/template.h"

#include "server/core/http/template_tree.h"

enum { COLUMN_UNKNOWN, COLUMN_NONE, COLUMN_FIRST };

/* A table that is being gone through. */
struct walk {
    const struct table *table;
    const struct cell *row;
    uint16_t *columns; /* by the number of a name, so that each is searched for once and not in every row */
};

struct frame {
    struct cell value;
    const struct walk *walk; /* in its place, for a row */
    const struct frame *outer;
    int depth;
};

struct renderer {
    struct buffer *out;
    size_t name_count;
};

static uint16_t find_column(const struct table *table, const struct node *node)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (strncmp(table->names[i], node->text.data, node->first_size) == 0 && !table->names[i][node->first_size])
            return (uint16_t)(COLUMN_FIRST + i);
    return COLUMN_NONE;
}

static struct cell look_in(const struct frame *frame, const struct node *node)
{
    const struct walk *walk = frame->walk;

    if (!walk)
        return frame->value.type == CELL_JSON
                 ? cell_of_json(json_object_getn(frame->value.json, node->text.data, node->first_size))
                 : (struct cell){CELL_ABSENT};

    uint16_t *column = &walk->columns[node->number];
    if (*column == COLUMN_UNKNOWN)
        *column = find_column(walk->table, node);
    return *column == COLUMN_NONE ? (struct cell){CELL_ABSENT} : walk->row[*column - COLUMN_FIRST];
}

static struct cell evaluate(struct ctx *c, const struct node *node, const struct frame *frame)
{
    size_t first_size = node->first_size;
    struct cell value = first_size ? (struct cell){CELL_ABSENT} : frame->value;

    for (; first_size && frame && value.type == CELL_ABSENT; frame = frame->outer)
        value = look_in(frame, node);
    if (first_size && first_size < node->text.size)
        value = cell_of_json(j_get(cell_as_json(value), node->text.data + first_size + 1));
    for (const struct applied_filter *applied = node->filters; applied; applied = applied->next)
        value = applied->filter->apply(c, value, applied->argument);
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
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};

    while (*text) {
        size_t plain = strcspn(text, special);

        buffer_add_bytes(out, text, plain);
        text += plain;
        if (*text)
            buffer_add(out, entities[strchr(special, *text++) - special]);
    }
}

static void render_nodes(const struct renderer *renderer, const struct node *node, const struct frame *frame);

static void render_section(const struct renderer *renderer, const struct node *nodes, struct cell value,
                           const struct frame *outer)
{
    struct frame inner = {value, NULL, outer, outer->depth + 1};

    if (value.type == CELL_TABLE) {
        struct walk walk = {value.table, .columns = NEW(renderer->out->c, uint16_t, renderer->name_count)};

        inner.walk = &walk;
        for (size_t i = 0; i < value.table->row_count; i++) {
            walk.row = value.table->rows[i];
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
            struct cell value = evaluate(out->c, node, frame);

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
    struct renderer renderer = {out, set->name_count};
    if (!input.items) {
        render_nodes(&renderer, template->nodes, &value);
        return;
    }
    /* JSON cannot hold a table, so it gets its name from a table of one cell. */
    struct cell *row = &(struct cell){CELL_TABLE, .table = input.items};
    struct table named = {1, 1, (const char *[]){"items"}, &row};
    render_section(&renderer, template->nodes, (struct cell){CELL_TABLE, .table = &named}, &value);
}
