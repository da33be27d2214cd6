/* HTML for email. Mail programs load no stylesheet, so each element carries its own style. */
#pragma once

#include "base/text.h"

char *html_escape(struct ctx *c, const char *text);
/* A whole document under a heading. `content` is HTML. */
char *html_document(struct ctx *c, const char *title, const char *content);
/* A document that shows a text as it is. Only addresses on `own_site` (optional) become links. */
char *html_letter(struct ctx *c, const char *title, const char *text, const char *own_site);
