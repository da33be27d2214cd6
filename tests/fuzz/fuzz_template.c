#include "fuzz.h"

#include "server/core/http/template.h"
#include "server/core/http/template_tree.h"

void fuzz(struct ctx *c, struct bytes input)
{
    const struct embedded_file files[] = {{"page.html", input}, {"part.html", bytes_of("{{.}}")}, {0}};
    struct buffer page = buffer_new(c);
    struct templates *set;
    json_t *value;

    require(j_parse(c, bytes_of("{\"a\":\"\\u003cb\",\"n\":-1234,\"l\":[{\"t\":\"2030-06-01T00:00:00Z\"}],\"r\":0.5}"),
                    &value));
    /* A page that includes itself twice takes 2^40 steps. Templates are the project's own, so none does. */
    if (strstr(input.data, "page") || !templates_parse(c, files, &set))
        return;
    templates_render(set, "page", (struct template_input){.value = value}, &page);
    require(strchr(input.data, '<') || !strchr(page.data, '<'));
}
