#include "server/features/submit/setup.h"

#include "db/audit.h"
#include "db/db.h"
#include "server/core/accounts/people.h"
#include "server/features/submit/submit.h"
#include "slurm/directives.h"

#define OPENING "# >>> your set-up lines, added by the portal >>>\n"
#define CLOSING "# <<< end of your set-up lines <<<\n"

enum { MAX_SETUP_CHARACTERS = 4000 };

bool setup_of_mine(struct ctx *c, const char **lines)
{
    return db_one(c, "SELECT coalesce((SELECT lines FROM job_setup WHERE person_id = :me), '')", IN(), OUT(lines));
}

const char *setup_remove(struct ctx *c, const char *script)
{
    const char *start = strstr(script, "\n" OPENING), *end = start ? strstr(start, "\n" CLOSING) : NULL;

    return end ? text_format(c, "%.*s%s", (int)(start - script), script, end + strlen(CLOSING)) : script;
}

bool is_shell_script(struct ctx *c, const char *script)
{
    char *line = text_from(c, script + 2, strcspn(script + 2, "\n"));

    for (char *at = line; (at = strchr(at, '\t'));)
        *at = ' ';
    for (char **word = text_split(c, line, ' '); *word; word++) {
        const char *program = strrchr(*word, '/') ? strrchr(*word, '/') + 1 : *word;

        if (*program && *program != '-' && !text_equal(program, "env"))
            return text_has_word("sh bash dash ksh zsh", program);
    }
    return false;
}

bool setup_insert(struct ctx *c, struct sbatch_job *job, bool *was_inserted)
{
    const char *lines;

    if (!setup_of_mine(c, &lines))
        return false;
    *was_inserted = *lines && is_shell_script(c, job->script);
    if (*was_inserted)
        job->script = directives_append(c, setup_remove(c, job->script), text_format(c, OPENING "%s\n" CLOSING, lines));
    else if (*lines)
        j_push(job->warnings, "Your set-up lines are left out, because line 1 does not name sh, bash, ksh or zsh.");
    return true;
}

bool show_setup(struct ctx *c, struct request *r)
{
    struct person me;
    const char *lines;

    return people_me_on_cluster(c, &me) && setup_of_mine(c, &lines) && reply_value(r, OBJECT(c, {"lines", J(lines)}));
}

static bool check_lines(struct ctx *c, const char *lines)
{
    if (strstr(lines, "#SBATCH") || strstr(lines, "#SLURM"))
        return fail_field(c, "lines", "Set-up lines cannot hold #SBATCH options. Save those in a template.");
    return !strstr(text_format(c, "%s\n", lines), CLOSING)
        || fail_field(c, "lines", "Leave out the comments that the portal puts around your lines.");
}

bool save_setup(struct ctx *c, struct request *r)
{
    struct person me;
    const char *lines;

    return people_me_on_cluster(c, &me) && input_lines(r, "lines", OPTIONAL, MAX_SETUP_CHARACTERS, &lines)
        && check_lines(c, lines) && tx_begin(c)
        && tx_end(c, db_run(c, "REPLACE INTO job_setup (person_id, lines) VALUES (:me, ?)", IN(lines))
                         && audit(c, "job.setup_saved", me.username, NULL))
        && reply_value(r, OBJECT(c, {"lines", J(lines)}))
        && reply_done(r, "/jobs/setup",
                      *lines ? "Saved. These lines will run first in your next jobs."
                             : "You now have no set-up lines.");
}
