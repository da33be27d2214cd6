/* The little markup of the Help page, as data for a template: no part of the text ever becomes HTML.
 *
 *     # A heading        - an item of a list        ``` around lines to copy
 *     `code`             https://a.link             [words](https://a.link)  [words](/a/page) */
#pragma once

#include "base/json.h"

/* An array of {"heading": text}, {"code": text}, {"paragraph": {"spans"}} and {"list": {"items": [{"spans"}]}}.
 * A span is {"kind": "plain", "code" or "link", "words", "href"}. */
json_t *markup_read(struct ctx *c, const char *text);
