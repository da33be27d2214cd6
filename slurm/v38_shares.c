/* Fair-share figures from sshare: v0.0.38 has no /shares. */
#include "slurm/v38.h"

#include "base/clock.h"
#include "base/names.h"
#include "base/process.h"
#include "slurm/commands.h"
#include "slurm/control.h"

#include <math.h>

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
            j_push(budgets, share_budget(c, parts[0], minutes, use ? real_in(use + strlen(key)) * MINUTE : 0));
    }
    return budgets;
}

bool v38_read_share(struct ctx *c, struct share_lineage *lineage, const char *line, struct share *share)
{
    char **cells = text_split(c, line, '|');
    size_t count = 0, indent = strspn(line, " ");

    while (cells[count])
        count++;
    if (count != COLUMN_COUNT || indent >= COUNT(lineage->accounts))
        return fail(c, E_UNAVAILABLE, "sshare printed a line that is not understood: %.200s", line);

    *share = (struct share){
        .account = cells[ACCOUNT] + indent,
        .user = name_as_resolved(c, cells[USER]),
        .partition = cells[PARTITION],
        .parent = *cells[USER] || !indent ? "" : or_empty(lineage->accounts[indent - 1]),
        .raw_usage = strtoll(cells[RAW_USAGE], NULL, 10),
        .normalized_shares = real_in(cells[NORM_SHARES]),
        .normalized_usage = real_in(cells[NORM_USAGE]),
        .effective_usage = real_in(cells[EFFECTIVE_USAGE]),
        .factor = real_in(cells[FACTOR]),
        .level = real_in(cells[LEVEL]),
        .budgets = budgets_from_text(c, cells[BUDGETS], cells[BUDGETS_USED]),
    };
    if (!text_to_int(cells[RAW_SHARES], &share->shares))
        share->shares = text_equal(cells[RAW_SHARES], "parent") ? SHARES_OF_PARENT : SHARES_NONE;
    if (!*share->user)
        lineage->accounts[indent] = text_copy(lineage->c, share->account);
    return true;
}

bool v38_stream_shares(struct ctx *c, const struct slurm *slurm, struct sink sink)
{
    const char *output;

    return slurm_run(c, slurm, ARGV("sshare", "--all", "--parsable2", "--noheader", "--format=" COLUMNS), &output)
        && sink.write(c, sink.state, bytes_of(output));
}
