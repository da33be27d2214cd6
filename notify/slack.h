/* Slack's Web API, and the pieces of a Block Kit message. */
#pragma once

#include "base/config.h"
#include "base/json.h"

extern const struct setting slack_settings[];

bool slack_is_configured(void);

/* Calls a method, such as "chat.postMessage". `reply` is optional. A refusal for good (channel_not_found,
 * invalid_auth) is E_INVALID; one that may pass is E_UNAVAILABLE or E_UNCERTAIN, and if Slack said how long to wait,
 * c->error.retry_after_seconds holds that. */
MUST_USE bool slack_call(struct ctx *c, const char *method, json_t *arguments, json_t **reply);

/* True for the id of a member (U…, W…), or of a channel (C…, G…). */
bool slack_is_member_id(const char *text);
bool slack_is_channel_id(const char *text);

/* Users' text for a message's `text`, with nothing that Slack would take for a mention or a link. */
char *slack_escape(struct ctx *c, const char *text);

/* Blocks. Their text is shown as it is, never as markup, and is cut to Slack's limits. */
json_t *slack_header(struct ctx *c, const char *text);
json_t *slack_section(struct ctx *c, const char *text);
bool slack_section_holds(struct ctx *c, const char *text); /* all of it */
json_t *slack_fields(struct ctx *c, json_t *texts);        /* an array of up to 10 strings, set in two columns */
json_t *slack_context(struct ctx *c, const char *text);
json_t *slack_actions(struct ctx *c, json_t *buttons);
json_t *slack_link_button(struct ctx *c, const char *label, const char *url);
json_t *slack_button(struct ctx *c, const char *label, const char *action, const char *value);
/* The arguments of chat.postMessage. `summary` is plain text, for notifications. */
json_t *slack_message(struct ctx *c, const char *channel, const char *summary, json_t *blocks);
