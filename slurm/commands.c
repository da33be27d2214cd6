#include "slurm/commands.h"

#include "base/process.h"

#include <string.h>

enum { COMMAND_SECONDS = 30 };

const char *slurm_program(struct ctx *c, const struct slurm *slurm, const char *name)
{
    return text_is_empty(slurm->programs) ? name : CONCAT(c, slurm->programs, "/", name);
}

const char *const *slurm_variables(struct ctx *c, const struct slurm *slurm)
{
    const char **variables = NEW(c, const char *, 4);

    variables[0] = CONCAT(c, "SLURM_JWT=", slurm->token);
    variables[1] = "SLURM_BITSTR_LEN=0"; /* or else a long list of an array's tasks is cut short */
    variables[2] = text_is_empty(slurm->conf_file) ? NULL : CONCAT(c, "SLURM_CONF=", slurm->conf_file);
    return variables;
}

bool slurm_run(struct ctx *c, const struct slurm *slurm, const char *const *argv, const char **output)
{
    struct bytes printed;
    size_t count = 1;

    while (argv[count])
        count++;

    const char **words = NEW(c, const char *, count + 1);
    memcpy((void *)words, (const void *)argv, count * sizeof *words);
    words[0] = slurm_program(c, slurm, argv[0]);
    if (!process_run_with(c, words, slurm_variables(c, slurm), COMMAND_SECONDS, &printed))
        return false;
    if (output)
        *output = text_mend(c, printed.data, printed.size);
    return true;
}
