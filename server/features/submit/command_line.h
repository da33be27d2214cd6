/* What sbatch takes on its command line: a script's path, options, and the script's arguments. */
#pragma once

#include "server/features/submit/submit.h"

/* Reads the script that the field "path" names, as the actor. Leaves `*script` as it is without that field. */
MUST_USE bool input_script_path(struct request *r, struct submission *submission, const char **script);
/* Writes "options" and "arguments" into the submission's script, so that the job can be run again from that alone. */
MUST_USE bool input_command_line(struct request *r, struct submission *submission, bool is_task);
