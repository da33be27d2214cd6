/* The [apps] section, and the names that follow from it. */
#pragma once

#include "base/config.h"

extern struct app_config {
    const char *url; /* "https://STAR.apps.example.org", with a real star; "": apps are reached by tunnel only */
    const char *listen, *definitions, *bind, *node_suffix, *partition;
    struct port_range {
        int64_t first, last;
    } ports;
    int64_t max_connections, max_per_person, idle_seconds, warning_seconds;
    int64_t restart_seconds; /* how far ahead a service may be kept going; 0: not at all */
} app_config;

extern const struct setting app_settings[];

/* What no single setting can check. */
MUST_USE bool app_settings_check(struct ctx *c);

bool apps_are_proxied(void);
/* A name, a hyphen and an even number of random digits. */
const char *app_new_label(struct ctx *c, const char *name, size_t digits);
char *app_origin(struct ctx *c, const char *label);
/* The label in a Host header; NULL unless that is an app's name. */
const char *app_label_of(struct ctx *c, const char *host);
/* The numeric address of a node. It may wait for DNS. */
MUST_USE bool app_node_address(struct ctx *c, const char *node, const char **address);
