#include "notify/slack.h"

#include "base/fetch.h"
#include "base/file.h"

enum { TIMEOUT_SECONDS = 10, MAX_FIELDS = 10, SECTION_BYTES = 3000 };

#define PASSING_ERRORS "ratelimited rate_limited service_unavailable request_timeout team_added_to_org"
#define UNCERTAIN_ERRORS "internal_error fatal_error"

static const char *api_url, *token_file;

const struct setting slack_settings[] = {
    {"slack", "token_file", setting_path, &token_file, ""},
    {"slack", "api_url", setting_url, &api_url, "https://slack.com/api"},
    {0},
};

bool slack_is_configured(void)
{
    return !text_is_empty(token_file);
}

/* Every method takes a form, but only some take JSON. */
static const char *as_form(struct ctx *c, json_t *arguments)
{
    struct buffer form = buffer_new(c);
    const char *name;
    json_t *value;

    json_object_foreach (arguments, name, value)
        buffer_format(&form, "%s%s=%s", form.size ? "&" : "", name,
                      url_encode(c, json_is_string(value) ? json_string_value(value) : j_dump(c, value)));
    return form.data;
}

static bool check_reply(struct ctx *c, int status, int64_t retry_after_seconds, const json_t *reply)
{
    const char *error = j_text(reply, "error");

    if (status == 200 && j_bool(reply, "ok"))
        return true;
    if (status == 200 && error && !text_has_word(PASSING_ERRORS " " UNCERTAIN_ERRORS, error))
        return fail(c, E_INVALID, "Slack refused: %.100s.", error);
    fail(c, text_has_word(UNCERTAIN_ERRORS, error) ? E_UNCERTAIN : E_UNAVAILABLE, "Slack answered %d%s%.100s.", status,
         error ? ", " : "", or_empty(error));
    c->error.retry_after_seconds = retry_after_seconds;
    return false;
}

bool slack_call(struct ctx *c, const char *method, json_t *arguments, json_t **reply)
{
    struct buffer received = buffer_new(c);
    int64_t retry_after_seconds = 0;
    struct bytes token;
    int status;

    if (!slack_is_configured())
        return fail(c, E_INVALID, "This site has not set up Slack.");
    if (!file_read(c, AT_FDCWD, token_file, 4096, &token)) {
        c->error.code = E_UNAVAILABLE;
        return reword(c, "Slack's token cannot be read. %s", c->error.message);
    }

    bool is_json = text_starts(method, "chat.");
    const char *headers[] = {text_format(c, "Authorization: Bearer %s", text_trim(c, token.data)),
                             is_json ? "Content-Type: application/json; charset=utf-8" : NULL, NULL};
    struct fetch request = {"POST",
                            text_format(c, "%s/%s", api_url, method),
                            .headers = headers,
                            .body = is_json ? j_dump(c, arguments) : as_form(c, arguments),
                            .timeout_seconds = TIMEOUT_SECONDS,
                            .sink = sink_into(&received),
                            .retry_after_seconds = &retry_after_seconds};
    if (!fetch(c, &request, &status))
        return reword(c, "No answer from Slack: %s", c->error.message);

    json_t *answer = j_own(c, json_loadb(received.data, received.size, 0, NULL));
    if (reply)
        *reply = answer;
    return check_reply(c, status, retry_after_seconds, answer);
}

static bool is_id(const char *text, const char *initials)
{
    return text_only(text, UPPER DIGITS, 30) && strlen(text) >= 8 && strchr(initials, *text);
}

bool slack_is_member_id(const char *text)
{
    return is_id(text, "UW");
}

bool slack_is_channel_id(const char *text)
{
    return is_id(text, "CG");
}

char *slack_escape(struct ctx *c, const char *text)
{
    struct buffer escaped = buffer_new(c);

    for (; *text; text++) {
        if (strchr("&<>", *text))
            buffer_add(&escaped, *text == '&' ? "&amp;" : *text == '<' ? "&lt;" : "&gt;");
        else
            buffer_add_char(&escaped, *text);
    }
    return escaped.data;
}

/* Escaped, in at most `max` bytes, and never empty. */
static const char *fit(struct ctx *c, const char *text, size_t max)
{
    char *escaped = slack_escape(c, *text ? text : " ");
    size_t size = max - strlen("…");

    if (strlen(escaped) <= max)
        return escaped;
    escaped[size - text_partial_tail(escaped, size)] = '\0';

    char *entity = strrchr(escaped, '&');
    if (entity && !strchr(entity, ';'))
        *entity = '\0';
    return text_format(c, "%s…", escaped);
}

static json_t *plain(struct ctx *c, const char *text, size_t max)
{
    return OBJECT(c, {"type", J("plain_text")}, {"text", J(fit(c, text, max))}, {"emoji", J(NO)});
}

json_t *slack_header(struct ctx *c, const char *text)
{
    return OBJECT(c, {"type", J("header")}, {"text", J(plain(c, text, 150))});
}

json_t *slack_section(struct ctx *c, const char *text)
{
    return OBJECT(c, {"type", J("section")}, {"text", J(plain(c, text, SECTION_BYTES))});
}

bool slack_section_holds(struct ctx *c, const char *text)
{
    return strlen(slack_escape(c, text)) <= SECTION_BYTES;
}

json_t *slack_fields(struct ctx *c, json_t *texts)
{
    json_t *fields = j_array(c);

    for (size_t i = 0; i < json_array_size(texts) && i < MAX_FIELDS; i++)
        j_push(fields, plain(c, or_empty(json_string_value(json_array_get(texts, i))), 2000));
    return OBJECT(c, {"type", J("section")}, {"fields", J(fields)});
}

json_t *slack_context(struct ctx *c, const char *text)
{
    json_t *elements = j_array(c);

    j_push(elements, plain(c, text, 2000));
    return OBJECT(c, {"type", J("context")}, {"elements", J(elements)});
}

json_t *slack_actions(struct ctx *c, json_t *buttons)
{
    return OBJECT(c, {"type", J("actions")}, {"elements", J(buttons)});
}

json_t *slack_link_button(struct ctx *c, const char *label, const char *url)
{
    return OBJECT(c, {"type", J("button")}, {"text", J(plain(c, label, 75))}, {"action_id", J("open")},
                  {"url", J(url)});
}

json_t *slack_button(struct ctx *c, const char *label, const char *action, const char *value)
{
    return OBJECT(c, {"type", J("button")}, {"text", J(plain(c, label, 75))}, {"action_id", J(action)},
                  {"value", J(value)});
}

json_t *slack_message(struct ctx *c, const char *channel, const char *summary, json_t *blocks)
{
    return OBJECT(c, {"channel", J(channel)}, {"text", J(fit(c, summary, 3000))}, {"blocks", J(blocks)},
                  {"mrkdwn", J(NO)}, {"unfurl_links", J(NO)});
}
