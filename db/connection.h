/* What the files behind db.h share. Nothing else includes this. */
#pragma once

#include "db/db.h"

#include <sqlite3.h>

enum { CACHE_SLOTS = 1024 };

struct db {
    sqlite3 *handle;
    int depth; /* of open transactions */
    bool is_read_only, has_met_damage;
    void (*after_commit)(void);
    const struct embedded_file *view_files; /* see db_declare_views */
    const char *missing_view;               /* the definition of one that the last failure called for */
    struct {
        const struct db_in *values;
        struct actor actor;
        int64_t now;
    } running; /* the statement's */
    struct {
        const char *sql; /* a literal, so its address identifies it */
        sqlite3_stmt *statement;
    } cache[CACHE_SLOTS];
};

/* Records SQLite's last error. False. */
bool db_fail(struct ctx *c, const char *sql);
/* From SQLite's message. NULL unless it says that a declared view does not exist. */
const char *db_view_called_for(struct ctx *c, const char *message);
/* Makes the view that the last failure called for, and clears that failure. False if it called for none. */
MUST_USE bool db_make_missing_view(struct ctx *c);
/* Makes the functions that db.h lists callable in SQL. */
void db_add_functions(struct db *db);
/* Call before each statement. The values must last until its end. */
void db_set_values(struct ctx *c, const struct db_in *values);
MUST_USE bool db_bind(struct ctx *c, sqlite3_stmt *statement);
/* Runs the statement to its end. */
MUST_USE bool db_read_rows(struct ctx *c, sqlite3_stmt *statement, struct db_result result);
