/* The directory's verbs. docs/agent.md lists their arguments. */
#pragma once

#include "agent/daemon/verb.h"

typedef bool verb_work(struct ctx *c, struct call *call);

verb_work survey_managed;
/* For root alone. */
verb_work import_read_slurm, import_list_members, import_survey, import_adopt;
bool report_standing(struct ctx *c, struct call *call);
