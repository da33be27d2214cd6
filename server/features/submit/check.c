#include "server/features/submit/plan.h"

bool jobs_check_fit(struct ctx *c, const struct submission *submission)
{
    struct plan plan;

    return plan_read(c, submission, &plan) && plan_finish(c, &plan);
}
