#include "server/features/keys/github.h"

#include "base/fetch.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/core/http/throttle.h"
#include "server/core/http/visitor.h"
#include "server/features/keys/keys.h"
#include "server/features/keys/own_keys.h"

enum { TIMEOUT_SECONDS = 8, MAX_REPLY_BYTES = 256 * 1024, MAX_OFFERED = 50, MAX_NAME = 39 };

const char *github_url;

static const struct throttle lookups = {"github lookups by", 30, HOUR};

static bool input_github_name(struct ctx *c, struct request *r, const char **name)
{
    if (!input_line(r, "username", REQUIRED, 200, name))
        return false;

    const char *profile = text_format(c, "%s/", github_url);
    *name += text_starts(*name, profile) ? strlen(profile) : **name == '@';
    *name = text_from(c, *name, strlen(*name) - text_ends(*name, "/"));
    return text_only(*name, LOWER UPPER DIGITS "-_", MAX_NAME)
        || fail_field(c, "username", "A GitHub username has up to %d letters, digits, hyphens or underscores.",
                      MAX_NAME);
}

static bool fetch_lines(struct ctx *c, const char *name, json_t **lines)
{
    struct buffer reply = buffer_new(c);
    int status = 0;

    if (!throttle_spend(c, &lookups, c->actor.name))
        return false;

    bool is_whole = fetch(c,
                          &(struct fetch){.url = text_format(c, "%s/%s.keys", github_url, name),
                                          .headers = (const char *[]){"User-Agent: Gatehouse", NULL},
                                          .timeout_seconds = TIMEOUT_SECONDS,
                                          .max_bytes = MAX_REPLY_BYTES,
                                          .sink = sink_into(&reply)},
                          &status);
    if (status == 404) {
        recover(c); /* its page may be large */
        return fail_field(c, "username", "GitHub has no user called %s.", name);
    }
    if (!is_whole)
        return reword(c, "GitHub does not answer: %s Try again later, or paste the key.", c->error.message);
    if (status != 200)
        return fail(c, E_UNAVAILABLE, "GitHub answers with HTTP %d. Try again later, or paste the key.", status);
    if (*text_trim(c, reply.data) == '<')
        return fail(c, E_UNAVAILABLE, "GitHub answers with a web page, not with keys. Check the username.");
    *lines = j_split(c, text_unix_lines(c, text_mend(c, reply.data, reply.size)), '\n');
    return json_array_size(*lines) <= MAX_OFFERED
        || fail_field(c, "username", "%s has more than %d keys. Paste the one that you want.", name, MAX_OFFERED);
}

static bool is_mine(struct ctx *c, const struct public_key *key, bool *is_registered)
{
    return db_one(c, "SELECT count(*) FROM ssh_key WHERE person_id = :me AND fingerprint = ?", IN(key->fingerprint),
                  OUT(is_registered));
}

static bool add_offer(struct ctx *c, const char *name, const char *line, const json_t *ticked, json_t *offers)
{
    bool is_registered = false;
    struct public_key key;

    if (!key_parse(c, bytes_of(line), &key)) {
        j_push(offers,
               OBJECT(c, {"key", json_null()}, {"type", json_null()}, {"bits", json_null()},
                      {"fingerprint", json_null()}, {"is_registered", J(NO)}, {"refusal", J(recover(c).message)}));
        return true;
    }
    if (!is_mine(c, &key, &is_registered))
        return false;

    json_t *offer = OBJECT(c, {"key", J(text_format(c, "%s %s github:%s", key.type, key.blob, name))},
                           {"type", J(key.type)}, {"bits", J(key.bits)}, {"fingerprint", J(key.fingerprint)},
                           {"is_registered", J(is_registered)}, {"refusal", json_null()});
    if (ticked)
        j_set(offer, "is_unticked", (bool)!j_includes(ticked, j_text(offer, "key")));
    j_push(offers, offer);
    return true;
}

static bool is_own_form(struct request *r)
{
    return visitor_has_csrf_token(r);
}

bool show_github_keys(struct ctx *c, struct request *r)
{
    json_t *lines = NULL, *line, *ticked = NULL, *offers = j_array(c);
    struct person me;
    const char *name;
    size_t i;

    if (!people_me_on_cluster(c, &me) || !input_github_name(c, r, &name))
        return false;
    if (!*github_url)
        return fail(c, E_NOT_FOUND, "This site does not import keys from GitHub.");
    /* A form that is shown again brings its keys along, so that the thread for passwords never waits for GitHub. */
    if (is_own_form(r) ? !input_list(r, "offered", &lines) || !input_list(r, "keys", &ticked)
                       : !fetch_lines(c, name, &lines))
        return false;
    json_array_foreach (lines, i, line) {
        if (!add_offer(c, name, json_string_value(line), ticked, offers))
            return false;
        if (j_text(json_array_get(offers, i), "key") && !j_bool(json_array_get(offers, i), "is_registered"))
            j_set(r->view, "has_new", YES);
    }
    j_set(r->view, "username", name);
    j_set(r->view, "profile", text_format(c, "%s/%s", github_url, name));
    return reply_whole_list(r, table_of_objects(c, offers));
}

static bool add_new_keys(struct ctx *c, const json_t *lines, json_t *fingerprints)
{
    const json_t *line;
    size_t i;

    json_array_foreach (lines, i, line) {
        struct public_key key;
        bool is_registered;
        int64_t id;

        if (!key_parse(c, bytes_of(json_string_value(line)), &key))
            return reword(c, "Key %zu: %s", i + 1, c->error.message) || blame_field(c, "keys");
        if (!is_mine(c, &key, &is_registered))
            return false;
        if (is_registered)
            continue;
        if (!keys_count_addition(c) || !keys_add(c, c->actor.id, &key, 0, &id))
            return false;
        j_push(fingerprints, key.fingerprint);
    }
    return true;
}

bool import_keys(struct ctx *c, struct request *r)
{
    json_t *lines, *fingerprints = j_array(c);
    struct person me;

    if (!people_me_on_cluster(c, &me) || !input_list(r, "keys", &lines)
        || !(json_array_size(lines) || fail_field(c, "keys", "Choose at least one key.")) || !tx_begin(c)
        || !tx_end(c, add_new_keys(c, lines, fingerprints)))
        return false;

    size_t count = json_array_size(fingerprints);
    return reply_created(r, OBJECT(c, {"fingerprints", J(fingerprints)}), "/keys",
                         count == 1 ? "The key is added." : text_format(c, "%zu keys are added.", count));
}
