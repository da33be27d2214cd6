#include "server/features/notifications/settings.h"

#include "db/db.h"
#include "notify/signature.h"
#include "notify/slack.h"
#include "server/core/accounts/tokens.h"
#include "server/core/http/site.h"
#include "server/core/http/throttle.h"
#include "server/core/messages/outbox.h"
#include "server/core/messages/recipient.h"
#include "server/core/portal/feature.h"
#include "server/features/notifications/handlers.h"
#include "server/features/notifications/routing.h"
#include "server/features/notifications/targets.h"
#include "server/features/notifications/workers.h"

enum { MAX_RUN_MINUTES = 7 * 24 * 60 };

static const struct throttle tests = {"test messages of", 10, HOUR};

struct notification_config notification_config;

static const struct setting settings[] = {
    {"notifications", "mailprog_secret_file", setting_path, &notification_config.mailprog_secret_file, ""},
    {"notifications", "allowed_domains", setting_text, &notification_config.allowed_domains, ""},
    {"notifications", "recipients_per_day", setting_count, &notification_config.recipients_per_day, "20"},
    {"notifications", "messages_per_hour", setting_count, &notification_config.messages_per_hour, "100"},
    {0},
};

/* The boxes show what is saved, or after an error what was ticked. */
static void show_ticks(struct ctx *c, struct request *r, const char *field, json_t *saved)
{
    json_t *ticks = j_object(c), *words = saved, *word;
    size_t i;

    if (input_flag(r, "is_form") && !input_list(r, field, &words))
        recover(c);
    json_array_foreach (words, i, word)
        j_set(ticks, or_empty(json_string_value(word)), YES);
    j_set(r->view, field, ticks);
}

static bool show_choices(struct ctx *c, struct request *r)
{
    struct recipient me;

    if (!recipient_get(c, c->actor.id, &me))
        return false;

    json_t *events = j_split(c, me.choices.events, ' '), *channels = j_split(c, me.choices.channels, ' ');
    show_ticks(c, r, "events", events);
    show_ticks(c, r, "channels", channels);
    j_set(r->view, "has_log", (bool)(input_flag(r, "is_form") ? input_flag(r, "include_log") : me.choices.has_log));
    j_set(r->view, "has_slack", slack_is_configured());
    j_set(r->view, "mail_user", text_format(c, "%s%s%s", me.mailto, me.slack ? "," : "", or_empty(me.slack)));
    return reply_value(r, OBJECT(c, {"events", J(events)}, {"channels", J(channels)},
                                 {"min_run_minutes", J(me.choices.min_run_seconds / MINUTE)},
                                 {"include_log", J(me.choices.has_log)}, {"is_default", J((bool)!me.has_chosen)},
                                 {"email", J(destination_recipient(me.mailto))},
                                 {"is_unsubscribed", J(me.is_unsubscribed)},
                                 {"slack_member_id", J(me.slack ? destination_recipient(me.slack) : NULL)}));
}

/* A form leaves out what is not ticked. In the API, what is left out stays as it is. */
static bool is_given(struct request *r, const char *field)
{
    json_t *body = j_own(r->c, json_loadb(input_body(r).data, input_body(r).size, 0, NULL));

    return !body || json_object_get(body, field);
}

static bool input_words(struct request *r, const char *field, const char *allowed, const char **words)
{
    json_t *given, *known = j_split(r->c, allowed, ' '), *chosen = j_array(r->c), *word;
    size_t i;

    if (!input_list(r, field, &given))
        return false;
    json_array_foreach (given, i, word)
        if (!j_includes(known, json_string_value(word)))
            return fail_field(r->c, field, "The %s can be: %s.", field, j_join(r->c, known, ", "));
    json_array_foreach (known, i, word)
        if (j_includes(given, json_string_value(word)))
            j_push(chosen, word);
    if (is_given(r, field))
        *words = j_join(r->c, chosen, " ");
    return true;
}

static bool save_choices(struct ctx *c, struct request *r)
{
    struct recipient me;

    if (!recipient_get(c, c->actor.id, &me))
        return false;

    int64_t minutes = me.choices.min_run_seconds / MINUTE;
    if (!input_words(r, "events", EVENT_CHOICES, &me.choices.events)
        || !input_words(r, "channels", CHANNEL_CHOICES, &me.choices.channels)
        || !input_int(r, "min_run_minutes", &minutes))
        return false;
    if (minutes > MAX_RUN_MINUTES)
        return fail_field(c, "min_run_minutes", "The minimum run time may be at most a week, or %d minutes.",
                          MAX_RUN_MINUTES);
    me.choices.min_run_seconds = minutes * MINUTE;
    if (is_given(r, "include_log"))
        me.choices.has_log = input_flag(r, "include_log");
    return choices_save(c, &me.choices, r->is_api ? is_given(r, "channels") : input_flag(r, "resubscribe"))
        && show_choices(c, r) && reply_done(r, "/notifications", "Your choices are saved.");
}

static bool queue_tests(struct ctx *c, const json_t *destinations)
{
    json_t *destination;
    int64_t id;
    size_t i;

    json_array_foreach (destinations, i, destination) {
        struct card card = card_new(c);

        card.title = "This is a test";
        card.lead = text_format(c, "News of the jobs of %s will arrive here.", c->actor.name);
        card.url = site_link(c, "/notifications");
        card.url_label = "Choose what you hear of";
        if (!outbox_add(c, json_string_value(destination), c->actor.name, "test", &card, &id))
            return false;
    }
    return true;
}

static bool add_group_channels(struct ctx *c, const struct recipient *me, json_t *destinations)
{
    const char *channel;
    json_t *groups, *group;
    size_t i;

    if (!db_column(c, "SELECT name FROM team WHERE ? AND id IN my_team",
                   IN(text_has_word(me->choices.channels, "group_channel")), &groups))
        return false;
    json_array_foreach (groups, i, group) {
        if (!targets_group_channel(c, json_string_value(group), &channel))
            return false;
        if (channel)
            j_push(destinations, channel);
    }
    return true;
}

static bool send_test(struct ctx *c, struct request *r)
{
    struct recipient me;

    if (!recipient_get(c, c->actor.id, &me))
        return false;

    json_t *destinations = recipient_destinations(c, &me);
    return add_group_channels(c, &me, destinations)
        && (json_array_size(destinations)
            || fail(c, E_CONFLICT, "There is nowhere to send it. Choose email, or link Slack, and save."))
        && throttle_spend(c, &tests, me.username) && tx_begin(c) && tx_end(c, queue_tests(c, destinations))
        && reply_value(r, OBJECT(c, {"destinations", J(destinations)}))
        && reply_done(r, "/notifications/messages", "A test is on its way.");
}

static const struct route routes[] = {
    {GET, "/notifications", SIGNED_IN, show_choices, "notifications/index", .menu = "Notifications",
     .menu_group = MENU_PERSONAL, .menu_also = "/slack"},
    {POST, "/notifications", SIGNED_IN, save_choices, .form = "/notifications", .scope = &account_scope},
    {POST, "/notifications/test", SIGNED_IN, send_test, .form = "/notifications", .scope = &account_scope},
    {GET, "/notifications/messages", SIGNED_IN, list_my_messages, "notifications/messages"},
    {GET, "/deliveries", ADMIN, list_deliveries, "notifications/deliveries", .menu = "Deliveries"},
    {POST, "/deliveries/:id/retry", ADMIN, retry_delivery, .form = "/deliveries", .scope = &admin_scope},
    {GET, "/unsubscribe/:token", PUBLIC, show_subscription, "notifications/unsubscribe", .is_page_only = true},
    {POST, "/unsubscribe/:token", PUBLIC, unsubscribe_now, .is_page_only = true, .is_webhook = true},
    {POST, "/unsubscribe", PUBLIC, change_subscription, .is_page_only = true},
    {POST, MAILPROG_PATH, PUBLIC, take_slurm_mail, .is_page_only = true, .is_webhook = true},
    {0},
};

static void follow_jobs(void)
{
    worker_wake(&announcer);
}

const struct feature notifications_feature = {
    .settings = settings,
    .routes = routes,
    .workers = WORKERS(&announcer, &detail_fetcher, &timekeeper),
    .start = follow_prepare,
    .message_failed = route_around,
    .jobs_changed = follow_jobs,
};
