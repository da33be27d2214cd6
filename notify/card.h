/* What a message says, apart from how each channel shows it. Every string is plain text. */
#pragma once

#include "base/json.h"

/* Start one with card_new. All but the title and the link may be left out. */
struct card {
    const char *title, *lead;
    json_t *facts;   /* objects with `name` and `value` */
    json_t *lines;   /* strings, shown as a list */
    json_t *remarks; /* strings, each a paragraph */
    const char *log;
    const char *url, *url_label;
    const char *footer, *unsubscribe_url;
};

struct card card_new(struct ctx *c);
/* An empty value adds nothing. */
void card_add_fact(struct ctx *c, struct card *card, const char *name, const char *value);

char *card_as_text(struct ctx *c, const struct card *card);
char *card_as_html(struct ctx *c, const struct card *card);
/* The arguments of chat.postMessage. */
json_t *card_as_slack(struct ctx *c, const struct card *card, const char *channel);
