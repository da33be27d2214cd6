#include "server/features/apps/report.h"

#include "agent/client.h"
#include "base/hostlist.h"
#include "server/features/apps/settings.h"

enum { MAX_REPORT_BYTES = 400 };

bool app_report_parse(struct ctx *c, const char *text, const char *hostlist, struct app_report *report)
{
    char **words = text_split(c, text_trim(c, text), ' ');

    report->node = words[0];
    if (!words[1] || !words[2] || !words[3] || !text_to_int(words[1], &report->port)
        || !text_to_int(words[2], &report->work) || !text_to_int(words[3], &report->connections))
        return fail(c, E_INVALID, "Its job's report makes no sense.");
    if (!j_includes(hostlist_expand(c, hostlist), report->node))
        return fail(c, E_INVALID, "Its job's report names a node that the job does not have.");
    return !report->port || (report->port >= app_config.ports.first && report->port <= app_config.ports.last)
        || fail(c, E_INVALID, "Its job's report names a port that is not for apps.");
}

bool app_report_read(struct ctx *c, const char *user, const char *path, const char *hostlist, struct app_report *report)
{
    json_t *arguments = OBJECT(c, {"user", J(user)}, {"path", J(path)}, {"limit", J(MAX_REPORT_BYTES)});
    struct buffer text = buffer_new(c);

    return agent_stream(c, "file.read", arguments, sink_into(&text), NULL)
        && app_report_parse(c, text.data, hostlist, report);
}
