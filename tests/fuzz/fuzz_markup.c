#include "fuzz.h"

#include "server/core/http/markup.h"

enum { DEEPEST_SHOWN = 7 };

static void check(const json_t *nodes, int depth)
{
    json_t *node;
    size_t i;

    json_array_foreach (nodes, i, node) {
        const char *href = j_text(node, "text");

        require(depth <= DEEPEST_SHOWN && j_text(node, "kind"));
        if (text_equal(j_text(node, "kind"), "link"))
            require(text_starts(href, "http") || text_starts(href, "mailto:") || (*href == '/' && href[1] != '/'));
        check(j_get(node, "children"), depth + 1);
    }
}

void fuzz(struct ctx *c, struct bytes input)
{
    check(markup_read(c, text_mend(c, input.data, input.size)), 0);
}
