/* What the files behind db.h share. Nothing else includes this. */
#pragma once

#include "db/changes.h"
#include "db/db.h"

#include <sqlite3.h>

enum { CACHE_SLOTS = 1024 };

struct tables_used {
    struct table_set reads, writes;
};

struct prepared {
    const char *sql; /* a literal, so its address identifies it */
    sqlite3_stmt *statement;
    struct tables_used tables;
};

struct db {
    sqlite3 *handle;
    struct ctx memory;
    int depth; /* of open transactions */
    int cache_kib;
    bool keeps_pages, is_read_only, has_met_damage;
    void (*after_commit)(void);
    const struct embedded_file *view_files; /* see db_declare_views */
    const char *later_path, *later_name;    /* see db_attach_later */
    bool lacks_file;                        /* the last failure called for that one */
    const char *missing_view;               /* the definition of one that the last failure called for */
    struct {
        const struct db_in *values;
        struct actor actor;
        int64_t now;
    } running; /* the statement's */
    struct prepared *cache[CACHE_SLOTS];

    /* See changes.h. */
    struct tables_used compiled; /* by the SQL that was compiled last */
    struct db_reading reading;
    struct table_set written; /* and not yet committed */
    bool has_written;
    int64_t changes;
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

void table_set_add(struct table_set *set, const struct table_set *more);
void db_follow_changes(struct db *db);
/* Call after each statement or script, whether or not it failed. */
void db_note_statement(struct db *db, const struct tables_used *used, bool is_quiet);
