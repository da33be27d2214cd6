#include "server/core/http/template.h"

#include "server/core/http/filters.h"
#include "server/core/http/template_tree.h"

struct parser {
    struct ctx *c;
    struct templates *set;
    const char *source, *at;
};

extern const struct embedded_file web_templates[];
static struct templates *portal_templates;

const struct templates *templates_find(const struct templates *set, const char *name)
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
    tag->number = p->set->name_count++;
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
    return tag->type != PARTIAL || (tag->partial = templates_find(p->set, tag->text.data))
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

bool template_load(struct ctx *c)
{
    return templates_parse(c, web_templates, &portal_templates);
}

bool template_exists(const char *name)
{
    return templates_find(portal_templates, name) != NULL;
}

void template_render(const char *name, struct template_input input, struct buffer *out)
{
    templates_render(portal_templates, name, input, out);
}
