#include "fuzz.h"

#include "server/features/apps/report.h"
#include "server/features/apps/settings.h"

void fuzz(struct ctx *c, struct bytes input)
{
    struct app_report report;

    app_config.ports = (struct port_range){20000, 20999};
    if (!app_report_parse(c, input.data, "gpu[1-2]", &report))
        return;
    require(text_equal(report.node, "gpu1") || text_equal(report.node, "gpu2"));
    require((!report.port || report.port / 1000 == 20) && report.work >= 0 && report.connections >= 0);
}
