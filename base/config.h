/* INI files, read into variables that their modules declare. Settings do not change after start-up. */
#pragma once

#include "base/json.h"

struct setting {
    const char *section, *key;
    /* One of the setting_* functions below, or a module's own. Its error says what a right value is. */
    bool (*read)(struct ctx *c, const char *value, void *target);
    void *target;
    const char *fallback; /* NULL: the file must set it */
};

/* Into a const char *. All but setting_text let an empty value through as "not set". */
bool setting_text(struct ctx *c, const char *value, void *target);
bool setting_path(struct ctx *c, const char *value, void *target);
bool setting_url(struct ctx *c, const char *value, void *target); /* http or https; a last slash is dropped */
/* Into an int64_t. */
bool setting_count(struct ctx *c, const char *value, void *target);    /* 1 or more */
bool setting_duration(struct ctx *c, const char *value, void *target); /* "30s", "10m", "12h", "7d", as seconds */
/* Into a bool. */
bool setting_switch(struct ctx *c, const char *value, void *target);

/* `tables` ends with NULL and each table with {0}. An error names the file and the line. The values live in `c`. */
MUST_USE bool config_read(struct ctx *c, const char *path, const struct setting *const *tables);

/* Each NAME for which the file has a section [KIND NAME], so that the caller can make a table for it. */
MUST_USE bool config_section_names(struct ctx *c, const char *path, const char *kind, json_t **names);
