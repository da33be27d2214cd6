#include "server/http/template.h"

#include "server/http/filters.h"

enum { MAX_DEPTH = 40 };

enum node_type { TEXT, VALUE = 'v', SECTION = '#', INVERTED = '^', PARTIAL = '>', CLOSE = '/', COMMENT = '!' };

struct node {
    enum node_type type;
    struct bytes text; /* the text itself, or a name */
    size_t first_size; /* of a name, up to its first dot */
    struct applied_filter *filters;
    struct node *children, *next;
    const struct templates *partial;
};

struct applied_filter {
    const struct filter *filter;
    const char *argument;
    struct applied_filter *next;
};

/* A list, with one entry for each file. */
struct templates {
    const char *name;
    struct node *nodes;
    struct templates *next;
};

struct parser {
    struct ctx *c;
    const struct templates *set;
    const char *source, *at;
};

struct frame {
    json_t *value;
    const struct frame *outer;
    int depth;
};

extern const struct embedded_file web_templates[];
static struct templates *portal_templates;

static const struct templates *find_template(const struct templates *set, const char *name)
{
    while (set && !text_equal(set->name, name))
        set = set->next;
    return set;
}

static void append(struct parser *p, struct node ***tail, struct node node)
{
    **tail = NEW(p->c, struct node, 1);
    ***tail = node;
    *tail = &(**tail)->next;
}

static bool parse_name(struct parser *p, const char *content, struct node *tag)
{
    char **parts = text_split(p->c, content, '|');
    struct applied_filter **tail = &tag->filters;

    tag->text = bytes_of(text_trim(p->c, parts[0]));
    tag->first_size = strcspn(tag->text.data, ".");
    if (!text_only(tag->text.data, LOWER UPPER DIGITS "_-./", 100))
        return fail(p->c, E_INTERNAL, "{{%s}} is not a name", content);
    while (*++parts) {
        char *argument = text_trim(p->c, *parts);
        const char *name = strsep(&argument, ":");

        *tail = NEW(p->c, struct applied_filter, 1);
        **tail = (struct applied_filter){filter_named(name), or_empty(argument), NULL};
        if (!(*tail)->filter)
            return fail(p->c, E_INTERNAL, "there is no filter called %s", name);
        tail = &(*tail)->next;
    }
    return tag->type != PARTIAL || (tag->partial = find_template(p->set, tag->text.data))
        || fail(p->c, E_INTERNAL, "there is no template called %s", tag->text.data);
}

/* Reads the tag at `open` and the text before it. A tag other than a value that is alone on its line takes the line. */
static bool parse_tag(struct parser *p, const char *open, struct bytes *before, struct node *tag)
{
    const char *close = strstr(open + 2, "}}"), *start = open;

    *before = (struct bytes){p->at, (size_t)(open - p->at)};
    p->at = open;
    if (!close)
        return fail(p->c, E_INTERNAL, "a tag is never closed");
    tag->type = strchr("#^>/!", open[2]) ? (enum node_type)open[2] : VALUE;
    const char *content = open + (tag->type == VALUE ? 2 : 3), *end = close + 2 + strspn(close + 2, " \t\r");
    if (tag->type != COMMENT && !parse_name(p, text_from(p->c, content, (size_t)(close - content)), tag))
        return false;

    while (start > before->data && (start[-1] == ' ' || start[-1] == '\t'))
        start--;
    p->at = close + 2;
    if (tag->type != VALUE && (start == p->source || start[-1] == '\n') && (*end == '\n' || !*end)) {
        before->size = (size_t)(start - before->data);
        p->at = end + (*end == '\n');
    }
    return true;
}

static bool parse_nodes(struct parser *p, const char *section, int depth, struct node **tail)
{
    if (depth > MAX_DEPTH)
        return fail(p->c, E_INTERNAL, "sections are nested too deeply");
    for (const char *open; (open = strstr(p->at, "{{"));) {
        struct node tag = {0};
        struct bytes before;

        if (!parse_tag(p, open, &before, &tag))
            return false;
        if (before.size)
            append(p, &tail, (struct node){TEXT, before});
        if (tag.type == CLOSE)
            return text_equal(tag.text.data, section)
                || fail(p->c, E_INTERNAL, "{{/%s}} closes no section", tag.text.data);
        if ((tag.type == SECTION || tag.type == INVERTED) && !parse_nodes(p, tag.text.data, depth + 1, &tag.children))
            return false;
        if (tag.type != COMMENT)
            append(p, &tail, tag);
    }
    append(p, &tail, (struct node){TEXT, bytes_of(p->at)});
    return !section || fail(p->c, E_INTERNAL, "the section %s is never closed", section);
}

bool templates_parse(struct ctx *c, const struct embedded_file *files, struct templates **set)
{
    struct templates **tail = set;

    for (const struct embedded_file *file = files; file->name; file++, tail = &(*tail)->next) {
        *tail = NEW(c, struct templates, 1);
        (*tail)->name = text_from(c, file->name, strcspn(file->name, "."));
    }
    for (struct templates *template = *set; files->name; files++, template = template->next) {
        struct parser p = {c, *set, files->content.data, files->content.data};
        int line = 1;

        if (parse_nodes(&p, NULL, 0, &template->nodes))
            continue;
        for (const char *at = p.source; at < p.at; at++)
            line += *at == '\n';
        return reword(c, "%s, line %d: %s", files->name, line, c->error.message);
    }
    return true;
}

static json_t *evaluate(struct ctx *c, const struct node *node, const struct frame *frame)
{
    size_t first_size = node->first_size;
    json_t *value = first_size ? NULL : frame->value;

    for (; first_size && frame && !value; frame = frame->outer)
        value = json_object_getn(frame->value, node->text.data, first_size);
    if (first_size && first_size < node->text.size)
        value = j_get(value, node->text.data + first_size + 1);
    for (const struct applied_filter *applied = node->filters; applied; applied = applied->next)
        value = applied->filter->apply(c, value, applied->argument);
    return value;
}

static bool is_true(const json_t *value)
{
    return json_is_true(value) || json_is_object(value) || json_array_size(value) || json_string_length(value)
        || json_number_value(value) != 0;
}

static void add_escaped(struct buffer *out, const json_t *value)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};

    for (const char *text = filter_text(out->c, value); *text;) {
        size_t plain = strcspn(text, special);

        buffer_add_bytes(out, text, plain);
        text += plain;
        if (*text)
            buffer_add(out, entities[strchr(special, *text++) - special]);
    }
}

static void render_nodes(const struct node *node, const struct frame *frame, struct buffer *out)
{
    for (; node && frame->depth < MAX_DEPTH; node = node->next) {
        json_t *value = node->type == TEXT || node->type == PARTIAL ? NULL : evaluate(out->c, node, frame);

        if (node->type == TEXT) {
            buffer_add_bytes(out, node->text.data, node->text.size);
        } else if (node->type == VALUE) {
            add_escaped(out, value);
        } else if (node->type == PARTIAL) {
            render_nodes(node->partial->nodes, &(struct frame){frame->value, frame->outer, frame->depth + 1}, out);
        } else if (node->type == INVERTED) {
            render_nodes(is_true(value) ? NULL : node->children, frame, out);
        } else if (json_is_array(value)) {
            for (size_t i = 0; i < json_array_size(value); i++)
                render_nodes(node->children, &(struct frame){json_array_get(value, i), frame, frame->depth + 1}, out);
        } else if (is_true(value)) {
            render_nodes(node->children, &(struct frame){value, frame, frame->depth + 1}, out);
        }
    }
}

void templates_render(const struct templates *set, const char *name, json_t *outer, json_t *value, struct buffer *out)
{
    const struct templates *template = find_template(set, name);

    if (template)
        render_nodes(template->nodes, &(struct frame){value, &(struct frame){outer, NULL, 0}, 1}, out);
}

bool template_load(struct ctx *c)
{
    return templates_parse(c, web_templates, &portal_templates);
}

bool template_exists(const char *name)
{
    return find_template(portal_templates, name) != NULL;
}

void template_render(const char *name, json_t *outer, json_t *value, struct buffer *out)
{
    templates_render(portal_templates, name, outer, value, out);
}
