#include "fuzz.h"

#include "server/core/proxy/head.h"
#include "server/features/apps/headers.h"

void fuzz(struct ctx *c, struct bytes input)
{
    const char *end = strstr(input.data, "\r\n\r\n");
    struct head head, again;
    struct body body;

    if (!end)
        return;
    struct bytes text = {text_from(c, input.data, (size_t)(end + 4 - input.data)), (size_t)(end + 4 - input.data)};
    size_t rest = input.size - text.size;
    if (head_read_reply(c, text, &head)) {
        app_filter_reply(c, &head);
        require(head_read_reply(c, head_write(c, &head), &again) && again.status == head.status);
    }
    recover(c);
    if (!head_read_request(c, text, &head) || !body_begin(c, &head, &body))
        return;
    require(!body_follow(&body, end + 4, &rest) || rest <= input.size - text.size);
    require(head_read_request(c, head_write(c, &head), &again) && text_equal(again.target, head.target));
    app_filter_request(c, &head, "http://sample.localhost", "secret", "");
    require(!app_cookie(c, &head, "gatehouse_session"));
}
