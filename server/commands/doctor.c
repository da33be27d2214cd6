#include "server/commands/commands.h"

#include "agent/client.h"

#include <stdio.h>

static bool check_agent(struct ctx *c)
{
    return agent_call(c, "ping", j_object(c), NULL)
        || reword(c,
                  "%s Start gatehouse-agent as root, and see that [agent] socket is the same in both config files, "
                  "and that [agent] portal_user in agent.conf owns the data folder.",
                  c->error.message);
}

const struct check core_checks[] = {{"The agent answers", check_agent}, {0}};

bool command_doctor(struct ctx *c, char **arguments)
{
    int failures = 0;

    for (const struct feature *const *feature = features; *feature; feature++) {
        for (const struct check *check = (*feature)->checks; check && check->run; check++) {
            if (check->run(c)) {
                printf("ok      %s\n", check->title);
            } else {
                printf("FAILED  %s\n        %s\n", check->title, recover(c).message);
                failures++;
            }
        }
    }
    (void)fflush(stdout);
    return !failures || fail(c, E_UNAVAILABLE, "%d check%s failed.", failures, failures == 1 ? "" : "s");
}
