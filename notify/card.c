#include "notify/card.h"

#include "notify/html.h"
#include "notify/slack.h"

enum { LINES_PER_SECTION = 4 };

#define SOFT "color:#6b7686"

struct card card_new(struct ctx *c)
{
    return (struct card){.facts = j_array(c), .lines = j_array(c), .remarks = j_array(c)};
}

void card_add_fact(struct ctx *c, struct card *card, const char *name, const char *value)
{
    if (!text_is_empty(value))
        j_push(card->facts, OBJECT(c, {"name", J(name)}, {"value", J(value)}));
}

static void add_paragraph(struct buffer *out, const char *text)
{
    if (!text_is_empty(text))
        buffer_format(out, "%s\n\n", text);
}

char *card_as_text(struct ctx *c, const struct card *card)
{
    struct buffer out = buffer_new(c);
    json_t *facts = j_array(c), *fact;
    size_t i;

    json_array_foreach (card->facts, i, fact)
        j_push(facts, text_format(c, "%-11s%s", text_format(c, "%s:", j_text(fact, "name")), j_text(fact, "value")));
    add_paragraph(&out, text_format(c, "%s.", card->title));
    add_paragraph(&out, card->lead);
    add_paragraph(&out, j_join(c, facts, "\n"));
    add_paragraph(&out, j_join(c, card->lines, "\n"));
    add_paragraph(&out, j_join(c, card->remarks, "\n\n"));
    if (!text_is_empty(card->log))
        buffer_format(&out, "The end of its log:\n\n%s\n\n", card->log);
    buffer_format(&out, "%s\n\n-- \n%s\n", card->url, or_empty(card->footer));
    if (card->unsubscribe_url)
        buffer_format(&out, "Unsubscribe: %s\n", card->unsubscribe_url);
    return out.data;
}

static void add_element(struct buffer *out, const char *tag, const char *style, const char *text)
{
    if (!text_is_empty(text))
        buffer_format(out, "<%s style=\"%s\">%s</%s>\n", tag, style, html_escape(out->c, text), tag);
}

char *card_as_html(struct ctx *c, const struct card *card)
{
    struct buffer out = buffer_new(c);
    json_t *each;
    size_t i;

    add_element(&out, "p", "margin:12px 0", card->lead);
    json_array_foreach (card->facts, i, each) {
        buffer_add(&out, i ? "<tr>" : "<table style=\"border-collapse:collapse\">\n<tr>");
        add_element(&out, "td", "padding:2px 20px 2px 0;white-space:nowrap;" SOFT, j_text(each, "name"));
        add_element(&out, "td", "padding:2px 0", j_text(each, "value"));
        buffer_add(&out, i + 1 < json_array_size(card->facts) ? "</tr>\n" : "</tr>\n</table>\n");
    }
    json_array_foreach (card->lines, i, each)
        add_element(&out, "p", "margin:4px 0", json_string_value(each));
    json_array_foreach (card->remarks, i, each)
        add_element(&out, "p", "padding-left:12px;border-left:3px solid #1f5fd0", json_string_value(each));
    add_element(&out, "pre", "padding:12px;background:#11151b;color:#dfe4ec;font-size:13px;white-space:pre-wrap",
                card->log);
    buffer_format(&out, "<p><a href=\"%s\">%s</a></p>\n<p style=\"font-size:13px;" SOFT "\">%s",
                  html_escape(c, card->url), html_escape(c, card->url_label), html_escape(c, or_empty(card->footer)));
    if (card->unsubscribe_url)
        buffer_format(&out, " <a href=\"%s\">Unsubscribe</a>", html_escape(c, card->unsubscribe_url));
    buffer_add(&out, "</p>\n");
    return html_document(c, card->title, out.data);
}

/* A few to a section, since Slack cuts a long one. */
static void add_slack_lines(struct ctx *c, json_t *blocks, const json_t *lines)
{
    json_t *some = j_array(c), *line;
    size_t i;

    json_array_foreach (lines, i, line) {
        j_push(some, line);
        if (json_array_size(some) == LINES_PER_SECTION || i + 1 == json_array_size(lines)) {
            j_push(blocks, slack_section(c, j_join(c, some, "\n")));
            json_array_clear(some);
        }
    }
}

json_t *card_as_slack(struct ctx *c, const struct card *card, const char *channel)
{
    json_t *blocks = j_array(c), *fields = j_array(c), *buttons = j_array(c), *each;
    size_t i;

    j_push(blocks, slack_header(c, card->title));
    if (!text_is_empty(card->lead))
        j_push(blocks, slack_section(c, card->lead));
    json_array_foreach (card->facts, i, each)
        j_push(fields, text_format(c, "%s: %s", j_text(each, "name"), j_text(each, "value")));
    if (json_array_size(fields))
        j_push(blocks, slack_fields(c, fields));
    add_slack_lines(c, blocks, card->lines);
    json_array_foreach (card->remarks, i, each)
        j_push(blocks, slack_section(c, json_string_value(each)));
    if (!text_is_empty(card->log))
        j_push(blocks, slack_section(c, text_format(c, "The end of its log:\n%s", card->log)));
    j_push(buttons, slack_link_button(c, card->url_label, card->url));
    j_push(blocks, slack_actions(c, buttons));
    if (!text_is_empty(card->footer))
        j_push(blocks, slack_context(c, card->footer));
    return slack_message(c, channel, card->title, blocks);
}
