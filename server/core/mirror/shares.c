#include "server/core/mirror/shares.h"

#include "base/clock.h"
#include "db/db.h"
#include "server/core/mirror/charges.h"
#include "server/core/mirror/history.h"

#include <math.h>

/* Slurm works out the classic factor only when it is asked, so /shares does not have it. */
static double classic_factor(const json_t *settings, const struct share *share)
{
    if (!isnan(share->factor) && share->factor > 0)
        return share->factor;
    if (!(share->normalized_shares > 0) || isnan(share->effective_usage))
        return 0;
    return exp2(-share->effective_usage / share->normalized_shares / (double)j_int(settings, "dampening"));
}

/* SQLite stores NAN as NULL. */
static bool insert(struct ctx *c, const json_t *settings, const struct share *share)
{
    bool is_classic = text_equal(j_text(settings, "algorithm"), "classic");

    return db_run(c,
                  "INSERT INTO share (account, username, partition, parent, shares, raw_usage, normalized_shares,"
                  " normalized_usage, effective_usage, factor, level, budgets_json) VALUES (:account, :user,"
                  " :partition, :parent, :shares, :raw_usage, :normalized_shares, :normalized_usage,"
                  " :effective_usage, :factor, :level, :budgets_json)",
                  IN(share->account, share->user, share->partition, share->parent, share->shares, share->raw_usage,
                     share->normalized_shares, share->normalized_usage, share->effective_usage,
                     NAMED(factor, is_classic ? classic_factor(settings, share) : share->factor),
                     NAMED(level, is_classic ? (double)NAN : share->level),
                     NAMED(budgets_json, share->budgets ? j_dump(c, share->budgets) : "[]")));
}

/* Fair Tree's NormShares is a part of the account above; the classic one is a part of the cluster already.
 * Fair Tree ranks people and no accounts, and gives 0 to someone whom it has not ranked yet. */
static bool work_out_accounts(struct ctx *c, const json_t *settings)
{
    return db_run(c,
                  "WITH RECURSIVE tree(id, name, depth, pool, part) AS (SELECT id, account, 0, account, 1.0"
                  " FROM share WHERE username = '' AND parent = '' UNION ALL SELECT share.id, account,"
                  " tree.depth + 1, iif(shares = :shares_of_parent, tree.pool, account), CASE"
                  " WHEN shares = :shares_of_parent THEN part WHEN :is_classic THEN normalized_shares"
                  " ELSE part * normalized_shares END FROM tree JOIN share ON parent = name WHERE username = ''"
                  " AND tree.depth < 64) UPDATE share SET depth = tree.depth, pool = tree.pool,"
                  " cluster_share = part, best_factor = iif(:is_classic, factor, (SELECT nullif(max(factor), 0)"
                  " FROM share AS member WHERE member.account = name AND member.username <> '')) FROM tree"
                  " WHERE share.id = tree.id",
                  IN(SHARES_OF_PARENT, NAMED(is_classic, text_equal(j_text(settings, "algorithm"), "classic"))));
}

static bool roll_into_day(struct ctx *c)
{
    return db_run(c,
                  "INSERT INTO share_day (account, day_at, cluster_share, used, readings) SELECT own.account,"
                  " :now / 86400 * 86400, own.cluster_share, coalesce(pool.normalized_usage, 0), 1"
                  " FROM share AS own JOIN share AS pool ON pool.account = own.pool AND pool.username = ''"
                  " WHERE own.username = '' AND own.parent <> '' AND own.cluster_share NOTNULL"
                  " ON CONFLICT DO UPDATE SET readings = readings + 1,"
                  " used = used + (excluded.used - used) / (readings + 1),"
                  " cluster_share = cluster_share + (excluded.cluster_share - cluster_share) / (readings + 1)",
                  IN())
        && db_run(c, "DELETE FROM share_day WHERE day_at < :now - ?", IN((SHARE_HISTORY_DAYS + 1) * DAY));
}

static bool read_total_usage(struct ctx *c, int64_t *usage)
{
    return db_one(c, "SELECT total(raw_usage) FROM share WHERE username = '' AND parent = ''", IN(), OUT(usage));
}

static bool replace(struct ctx *c, const json_t *settings, const struct share *shares, size_t count)
{
    int64_t usage_before, usage;

    if (!read_total_usage(c, &usage_before) || !db_run(c, "DELETE FROM share", IN()))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!insert(c, settings, &shares[i]))
            return false;
    return read_total_usage(c, &usage) && work_out_accounts(c, settings) && charges_add_rates(c, settings)
        && (text_equal(j_text(settings, "algorithm"), "off") || roll_into_day(c))
        && db_run(c,
                  "UPDATE share_reading SET settings_json = :settings, read_at = :now, error = NULL,"
                  " usage_at = iif(:usage = :usage_before AND usage_at <= :now, max(usage_at,"
                  " :now - :calc_period_seconds), :now)",
                  IN(j_dump(c, settings), usage, usage_before, j_int(settings, "calc_period_seconds")));
}

bool shares_store(struct ctx *c, const json_t *settings, const struct share *shares, size_t count)
{
    return tx_begin(c) && tx_end(c, replace(c, settings, shares, count));
}
