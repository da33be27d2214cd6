#include "slurm/submit.h"
#include "base/process.h"
#include "slurm/commands.h"
#include <stdlib.h>
#include <unistd.h>

bool slurm_submit(struct ctx *c, const struct slurm *slurm, const json_t *request, json_t *warnings, int64_t *job_id)
{
    json_t *reply;
    bool ok = slurm_call(c, slurm, "POST", "slurm/job/submit", request, &reply);
    const char *message = text_trim(c, or_empty(j_text(reply, "job_submit_user_msg")));

    /* A reply with an id means that the job exists, whatever errors come with it. */
    *job_id = j_int(reply, "job_id");
    if (*job_id <= 0 && *message && recover_from(c, E_UNCERTAIN)) /* the controller has answered, through its filter */
        return fail(c, E_INVALID, "The site's rules refuse this job: %.500s", message);
    if (*job_id <= 0 && !ok)
        return *message && reword(c, "%s %.500s", c->error.message, message);
    if (*job_id <= 0)
        return fail(c, E_UNCERTAIN, "Slurm's reply holds no job id.");
    recover(c);
    if (*message)
        j_push(warnings, text_format(c, "Slurm says: %.500s", message));
    return true;
}

enum { TEST_SECONDS = 15 };

static bool is_refusal(const char *said)
{
    static const char *const outages[] = {"Unable to contact", "Socket timed out", "Zero Bytes",
                                          "uthentication",     "Protocol",         "Communication"};

    for (size_t i = 0; i < COUNT(outages); i++)
        if (strstr(said, outages[i]))
            return false;
    return strstr(said, "allocation failure: ") || strstr(said, "sbatch: error: Invalid")
        || strstr(said, SLURM_UNKNOWN_OPTION);
}

static const char *without_prefixes(struct ctx *c, const char *said)
{
    static const char *const prefixes[] = {"sbatch: ", "error: ", "allocation failure: "};
    json_t *lines = j_array(c);

    for (char **line = text_split(c, said, '\n'); *line; line++) {
        const char *words =
            strstr(*line, "sbatch: ") ? strstr(*line, "sbatch: ") : *line; /* getopt prints its whole path */
        for (size_t i = 0; i < COUNT(prefixes); i++)
            words += text_starts(words, prefixes[i]) ? strlen(prefixes[i]) : 0;
        if (*words)
            j_push(lines, text_format(c, "%.300s%s", words, text_ends(words, ".") ? "" : "."));
    }
    return j_join(c, lines, " ");
}

bool slurm_test_job(struct ctx *c, const struct slurm *slurm, const char *script, const char *account, json_t **verdict)
{
    const char *said;
    bool is_taken;

    /* Older releases of sbatch send the real ids, which in the agent's children are not the user's. */
    if (!process_converse(c,
                          ARGV("setpriv", "--ruid", text_of_int(c, geteuid()), "--rgid", text_of_int(c, getegid()),
                               "--keep-groups", slurm_program(c, slurm, "sbatch"), "--test-only",
                               account ? CONCAT(c, "--account=", account) : NULL),
                          slurm_variables(c, slurm), bytes_of(script), TEST_SECONDS, &said, &is_taken))
        return false;
    const char *using = strstr(said, " using ");
    if (!is_taken && !is_refusal(said))
        return fail(c, E_UNAVAILABLE, "sbatch failed: %.500s", said);
    *verdict = is_taken ? OBJECT(c, {"cpus", J(using ? strtoll(using + strlen(" using "), NULL, 10) : 0)})
                        : OBJECT(c, {"refusal", J(without_prefixes(c, said))});
    return true;
}
