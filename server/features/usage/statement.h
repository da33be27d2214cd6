/* A group's monthly statement. Months begin at midnight UTC. */
#pragma once

#include "base/config.h"
#include "base/worker.h"
#include "server/core/http/route.h"

extern struct statement_config {
    double gpu_hour_price, cpu_hour_price;
    const char *currency;
    bool is_mailed;
} statement_config;

bool setting_price(struct ctx *c, const char *value, void *target);

route_handler show_statement, export_statement, name_grant;
extern struct worker statement_mailer;
