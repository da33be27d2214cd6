#include "slurm/shares.h"

#include "base/clock.h"
#include "base/names.h"
#include "base/process.h"
#include "slurm/control.h"
#include "slurm/splitter.h"
#include "slurm/v38.h"

#include <math.h>
#include <stdlib.h>

enum { READ_SECONDS = 60, MAX_LINE_BYTES = 1 << 16 };
#define NO_VALUE 4294967294.0

struct share_reader {
    bool (*each)(struct ctx *c, const struct share *share, void *state);
    void *state;
    enum { FORM_UNKNOWN, FORM_JSON, FORM_TEXT } form;
    struct buffer pending;

    struct splitter *splitter;
    int depth;
    bool in_string, is_escaped;

    struct share_lineage lineage;
};

bool slurm_stream_shares(struct ctx *c, const struct slurm *slurm, struct sink sink)
{
    return is_v38(slurm) ? v38_stream_shares(c, slurm, sink)
                         : slurm_stream(c, slurm, "slurm/shares", READ_SECONDS, sink);
}

json_t *share_budget(struct ctx *c, const char *tres, int64_t limit_minutes, double used_seconds)
{
    return OBJECT(c, {"tres", J(tres)}, {"limit_minutes", J(limit_minutes)},
                  {"used_seconds", J(isfinite(used_seconds) ? used_seconds : 0)});
}

static double real_at(const json_t *item, const char *path)
{
    json_t *value = j_get(item, path);

    if (j_bool(value, "infinite") || text_equal(json_string_value(value), "Infinity"))
        return INFINITY;
    if (json_is_object(value))
        value = j_bool(value, "set") ? j_get(value, "number") : NULL;
    return json_is_number(value) && json_number_value(value) != NO_VALUE ? json_number_value(value) : NAN;
}

static json_t *budgets_from_json(struct ctx *c, const json_t *tres)
{
    json_t *budgets = j_array(c), *limit, *use;
    size_t i, j;

    json_array_foreach (j_get(tres, "group_minutes"), i, limit)
        json_array_foreach (j_get(tres, "usage"), j, use)
            if (isfinite(real_at(limit, "value")) && text_equal(j_text(use, "name"), j_text(limit, "name")))
                j_push(budgets,
                       share_budget(c, j_text(limit, "name"), slurm_number(limit, "value"), real_at(use, "value")));
    return budgets;
}

static bool read_item(struct ctx *c, json_t *item, void *state)
{
    const struct share_reader *reader = state;
    const char *name = or_empty(j_text(item, "name")), *parent = or_empty(j_text(item, "parent"));
    bool is_user = j_includes(j_get(item, "type"), "USER");
    int64_t shares = isfinite(real_at(item, "shares")) ? slurm_number(item, "shares") : SHARES_NONE;
    struct share share = {
        .account = is_user ? parent : name,
        .user = is_user ? name_as_resolved(c, name) : "",
        .partition = or_empty(j_text(item, "partition")),
        .parent = is_user ? "" : parent,
        .shares = shares == INT32_MAX ? SHARES_OF_PARENT : shares,
        .raw_usage = slurm_number(item, "usage"),
        .normalized_shares = real_at(item, "shares_normalized"),
        .normalized_usage = real_at(item, "usage_normalized"),
        .effective_usage = real_at(item, "effective_usage"),
        .factor = is_user ? real_at(item, "fairshare.factor") : NAN,
        .level = shares == INT32_MAX ? NAN : real_at(item, "fairshare.level"),
        .budgets = budgets_from_json(c, j_get(item, "tres")),
    };

    return reader->each(c, &share, reader->state);
}

/* The list lies one level deeper than the splitter looks, so the outermost braces are dropped. The bare Infinity of
 * v0.0.40 and v0.0.41 is put in quotes: no other word outside a string has an I or a y. */
static bool feed_json(struct ctx *c, struct share_reader *r, struct bytes data)
{
    struct sink splitter = splitter_sink(r->splitter);

    buffer_clear(&r->pending);
    for (const char *at = data.data; at < data.data + data.size; at++) {
        if (r->in_string) {
            r->in_string = r->is_escaped || *at != '"';
            r->is_escaped = !r->is_escaped && *at == '\\';
        } else if (*at == '"') {
            r->in_string = true;
        } else if ((*at == '{' && r->depth++ == 0) || (*at == '}' && --r->depth == 0)) {
            continue;
        } else if (*at == 'I' || *at == 'y') {
            buffer_add(&r->pending, *at == 'I' ? "\"I" : "y\"");
            continue;
        }
        buffer_add_char(&r->pending, *at);
    }
    return splitter.write(c, splitter.state, buffer_bytes(&r->pending));
}

static bool feed_text(struct ctx *c, struct share_reader *r, struct bytes data)
{
    for (const char *at = data.data; at < data.data + data.size; at++) {
        if (*at != '\n') {
            buffer_add_char(&r->pending, *at);
            continue;
        }
        struct ctx step = ctx_child(c);
        struct share share;
        if (!ctx_return(c, &step,
                        v38_read_share(&step, &r->lineage, r->pending.data, &share)
                            && r->each(&step, &share, r->state)))
            return false;
        buffer_clear(&r->pending);
    }
    return r->pending.size <= MAX_LINE_BYTES || fail(c, E_UNAVAILABLE, "sshare printed a line that is too long.");
}

static bool feed(struct ctx *c, void *state, struct bytes data)
{
    struct share_reader *reader = state;

    if (reader->form == FORM_UNKNOWN && data.size)
        reader->form = *data.data == '{' ? FORM_JSON : FORM_TEXT;
    return reader->form == FORM_JSON ? feed_json(c, reader, data) : feed_text(c, reader, data);
}

struct share_reader *share_reader_new(struct ctx *c,
                                      bool (*each)(struct ctx *c, const struct share *share, void *state), void *state)
{
    struct share_reader *reader = NEW(c, struct share_reader, 1);

    *reader = (struct share_reader){each, state, .lineage.c = c, .pending = buffer_new(c),
                                    .splitter = splitter_new(c, "shares", read_item, reader)};
    return reader;
}

struct sink share_reader_sink(struct share_reader *reader)
{
    return (struct sink){feed, reader};
}

bool share_reader_finish(struct ctx *c, const struct share_reader *reader)
{
    if (reader->form == FORM_JSON)
        return splitter_finish(c, reader->splitter);
    return (reader->form == FORM_TEXT && !reader->pending.size)
        || fail(c, E_UNAVAILABLE, "Slurm's list of shares is empty or was cut short.");
}
