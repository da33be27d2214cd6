#include "server/core/http/markup.h"

#include <cmark-gfm-core-extensions.h>
#include <cmark-gfm.h>
#include <pthread.h>

enum { MAX_NESTING = 6 }; /* of which templates can show no more */

static bool is_safe_link(const char *href)
{
    return !strpbrk(href, " \n\t\\")
        && (text_starts(href, "https://") || text_starts(href, "http://") || text_starts(href, "mailto:")
            || (*href == '/' && href[1] != '/'));
}

static json_t *new_node(struct ctx *c, const char *kind, const char *text, json_t *children)
{
    return OBJECT(c, {"kind", J(kind)}, {"text", J(text)}, {"children", J(children)});
}

static json_t *plain(struct ctx *c, const char *text)
{
    return new_node(c, "plain", text, NULL);
}

static void add_node(struct ctx *c, cmark_node *node, int depth, json_t *nodes);

static void add_children(struct ctx *c, cmark_node *parent, int depth, json_t *nodes)
{
    for (cmark_node *node = cmark_node_first_child(parent); node; node = cmark_node_next(node))
        add_node(c, node, depth, nodes);
}

/* All the text below a node, without recursion: cmark sets no limit on nesting. */
static const char *text_below(struct ctx *c, cmark_node *node)
{
    struct buffer text = buffer_new(c);
    cmark_iter *walk = cmark_iter_new(node);

    while (cmark_iter_next(walk) != CMARK_EVENT_DONE)
        buffer_add(&text, or_empty(cmark_node_get_literal(cmark_iter_get_node(walk))));
    cmark_iter_free(walk);
    return text.data;
}

static void add_parent(struct ctx *c, cmark_node *node, const char *kind, const char *text, int depth, json_t *nodes)
{
    json_t *children = j_array(c);

    if (depth < MAX_NESTING)
        add_children(c, node, depth + 1, children);
    else
        j_push(children, plain(c, text_below(c, node)));
    j_push(nodes, new_node(c, kind, text, children));
}

/* An image is a link to it. One that leads anywhere unsafe is shown as it was typed. */
static void add_link(struct ctx *c, cmark_node *node, int depth, json_t *nodes)
{
    const char *href = cmark_node_get_url(node);

    if (is_safe_link(href))
        add_parent(c, node, "link", href, depth, nodes);
    else
        j_push(nodes, plain(c, text_format(c, "[%s](%s)", text_below(c, node), href)));
}

static bool is_in_tight_list(cmark_node *paragraph)
{
    return cmark_node_get_list_tight(cmark_node_parent(cmark_node_parent(paragraph)));
}

static const char *without_last_line_end(struct ctx *c, const char *text)
{
    return text_from(c, text, strlen(text) - text_ends(text, "\n"));
}

static void add_node(struct ctx *c, cmark_node *node, int depth, json_t *nodes)
{
    const char *literal = or_empty(cmark_node_get_literal(node));

    switch (cmark_node_get_type(node)) {
    case CMARK_NODE_HEADING:
        add_parent(c, node, "heading", NULL, depth, nodes);
        break;
    case CMARK_NODE_PARAGRAPH:
        if (is_in_tight_list(node))
            add_children(c, node, depth, nodes);
        else
            add_parent(c, node, "paragraph", NULL, depth, nodes);
        break;
    case CMARK_NODE_LIST:
        add_parent(c, node, cmark_node_get_list_type(node) == CMARK_ORDERED_LIST ? "steps" : "list",
                   text_of_int(c, cmark_node_get_list_start(node)), depth, nodes);
        break;
    case CMARK_NODE_ITEM:
        add_parent(c, node, "item", NULL, depth, nodes);
        break;
    case CMARK_NODE_BLOCK_QUOTE:
        add_parent(c, node, "quote", NULL, depth, nodes);
        break;
    case CMARK_NODE_EMPH:
        add_parent(c, node, "emphasis", NULL, depth, nodes);
        break;
    case CMARK_NODE_STRONG:
        add_parent(c, node, "strong", NULL, depth, nodes);
        break;
    case CMARK_NODE_LINK:
    case CMARK_NODE_IMAGE:
        add_link(c, node, depth, nodes);
        break;
    case CMARK_NODE_CODE_BLOCK:
        j_push(nodes, new_node(c, "lines", without_last_line_end(c, literal), NULL));
        break;
    case CMARK_NODE_CODE:
        j_push(nodes, new_node(c, "code", literal, NULL));
        break;
    case CMARK_NODE_HTML_BLOCK:
        j_push(nodes, new_node(c, "paragraph", without_last_line_end(c, literal), NULL));
        break;
    case CMARK_NODE_THEMATIC_BREAK:
        j_push(nodes, new_node(c, "rule", NULL, NULL));
        break;
    case CMARK_NODE_SOFTBREAK:
    case CMARK_NODE_LINEBREAK:
        j_push(nodes, plain(c, "\n"));
        break;
    default:
        j_push(nodes, plain(c, literal));
    }
}

/* cmark-gfm keeps some of a parser's state in globals. */
json_t *markup_read(struct ctx *c, const char *text)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    json_t *nodes = j_array(c);

    pthread_mutex_lock(&lock);
    cmark_gfm_core_extensions_ensure_registered();
    cmark_parser *parser = cmark_parser_new(CMARK_OPT_DEFAULT);
    cmark_parser_attach_syntax_extension(parser, cmark_find_syntax_extension("autolink"));
    cmark_parser_feed(parser, text, strlen(text));
    cmark_node *document = cmark_parser_finish(parser);
    add_children(c, document, 0, nodes);
    cmark_node_free(document);
    cmark_parser_free(parser);
    pthread_mutex_unlock(&lock);
    return nodes;
}
