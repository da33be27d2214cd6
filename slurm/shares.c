#include "slurm/shares.h"

#include "base/clock.h"
#include "base/process.h"
#include "slurm/control.h"
#include "slurm/splitter.h"

#include <math.h>
#include <stdlib.h>

#define COLUMNS                                                                                                        \
    "Account,User,Partition,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS,GrpTRESMins,"       \
    "GrpTRESRaw"
enum column {
    ACCOUNT,
    USER,
    PARTITION,
    RAW_SHARES,
    NORM_SHARES,
    RAW_USAGE,
    NORM_USAGE,
    EFFECTIVE_USAGE,
    FACTOR,
    LEVEL,
    BUDGETS,
    BUDGETS_USED,
    COLUMN_COUNT
};

enum { READ_SECONDS = 60, MAX_DEPTH = 64, MAX_LINE_BYTES = 1 << 16 };
#define NO_VALUE 4294967294.0

struct share_reader {
    struct ctx *c;
    bool (*each)(struct ctx *c, const struct share *share, void *state);
    void *state;
    enum { FORM_UNKNOWN, FORM_JSON, FORM_TEXT } form;
    struct buffer pending;

    struct splitter *splitter;
    int depth;
    bool in_string, is_escaped;

    const char *lineage[MAX_DEPTH]; /* the last account that sshare printed at each indent */
};

bool slurm_stream_shares(struct ctx *c, const struct slurm *slurm, struct sink sink)
{
    const char *output;

    if (slurm->version >= SLURM_OLDEST_VERSION)
        return slurm_stream(c, slurm, "slurm/shares", READ_SECONDS, sink);
    return slurm_run(c, slurm, ARGV("sshare", "--all", "--parsable2", "--noheader", "--format=" COLUMNS), &output)
        && sink.write(c, sink.state, bytes_of(output));
}

static json_t *budget(struct ctx *c, const char *tres, int64_t limit_minutes, double used_seconds)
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
                j_push(budgets, budget(c, j_text(limit, "name"), slurm_number(limit, "value"), real_at(use, "value")));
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
        .user = is_user ? name : "",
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

static double real_in(const char *text)
{
    return *text ? strtod(text, NULL) : NAN;
}

static json_t *budgets_from_text(struct ctx *c, const char *limits, const char *uses)
{
    json_t *budgets = j_array(c);
    int64_t minutes;

    for (char **limit = text_split(c, limits, ','); *limit; limit++) {
        char **parts = text_split(c, *limit, '=');
        const char *key = text_format(c, ",%s=", parts[0]), *use = strstr(text_format(c, ",%s", uses), key);

        if (parts[1] && text_to_int(parts[1], &minutes))
            j_push(budgets, budget(c, parts[0], minutes, use ? real_in(use + strlen(key)) * MINUTE : 0));
    }
    return budgets;
}

static bool read_line(struct ctx *c, struct share_reader *r, const char *line)
{
    char **cells = text_split(c, line, '|');
    size_t count = 0, indent = strspn(line, " ");

    while (cells[count])
        count++;
    if (count != COLUMN_COUNT || indent >= MAX_DEPTH)
        return fail(c, E_UNAVAILABLE, "sshare printed a line that is not understood: %.200s", line);

    struct share share = {
        .account = cells[ACCOUNT] + indent,
        .user = cells[USER],
        .partition = cells[PARTITION],
        .parent = *cells[USER] || !indent ? "" : or_empty(r->lineage[indent - 1]),
        .raw_usage = strtoll(cells[RAW_USAGE], NULL, 10),
        .normalized_shares = real_in(cells[NORM_SHARES]),
        .normalized_usage = real_in(cells[NORM_USAGE]),
        .effective_usage = real_in(cells[EFFECTIVE_USAGE]),
        .factor = real_in(cells[FACTOR]),
        .level = real_in(cells[LEVEL]),
        .budgets = budgets_from_text(c, cells[BUDGETS], cells[BUDGETS_USED]),
    };
    if (!text_to_int(cells[RAW_SHARES], &share.shares))
        share.shares = text_equal(cells[RAW_SHARES], "parent") ? SHARES_OF_PARENT : SHARES_NONE;
    if (!*share.user)
        r->lineage[indent] = text_copy(r->c, share.account);
    return r->each(c, &share, r->state);
}

static bool feed_text(struct ctx *c, struct share_reader *r, struct bytes data)
{
    for (const char *at = data.data; at < data.data + data.size; at++) {
        if (*at != '\n') {
            buffer_add_char(&r->pending, *at);
            continue;
        }
        struct ctx step = ctx_child(c);
        if (!ctx_return(c, &step, read_line(&step, r, r->pending.data)))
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

    *reader = (struct share_reader){c, each, state, .pending = buffer_new(c),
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
