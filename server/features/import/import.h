/* `gatehouse import`. It first runs as root, looks at the cluster and tells the agent whom to adopt. Only then does it
 * become the portal's user and open the database, so nothing that the portal wrote has a say in who is adopted. */
#pragma once

#include "server/core/portal/feature.h"

struct import {
    bool is_dry_run, invites, takes_homes, takes_directory_keys, follows_slurm;
    const char *csv_path, *domain, *key_files;
    json_t *only_groups, *exceptions;
    json_t *unix_groups; /* by account */

    json_t *roster;
    json_t *site; /* managed_group, key_folder, is_read_only and copies_keys */
    /* By name. One with a `cause` is left out.
     * A user has accounts[], coordinates[], uid, home, full_name, email, is_recorded, has_key_file and key_files[].
     * A group has gid (0: there is no Unix group), shares and limits[]. */
    json_t *users, *groups;
    json_t *admins;         /* the same for those who get a login for the portal only */
    json_t *other_accounts; /* by user: those of theirs that --groups leaves out */

    struct buffer changes, notes;
    struct {
        int people, admins, groups, members, former_members, keys, key_files, homes, invitations;
    } counts;
};

extern const struct command import_commands[];

/* As root: fills `site`, `users` and `groups`. */
MUST_USE bool import_survey(struct ctx *c, struct import *import);
/* As root: has the agent record those that have no cause. */
MUST_USE bool import_hand_over(struct ctx *c, const struct import *import);

/* Sets each user's keys[], and notes those that cannot be adopted. */
void import_read_keys(struct ctx *c, struct import *import);
/* Adds the rows, in one transaction, which a dry run undoes. Sets the `id` of each user that the portal has. */
MUST_USE bool import_write_rows(struct ctx *c, struct import *import);
/* For --sync: makes the members of the imported groups those that Slurm has. */
MUST_USE bool import_follow_slurm(struct ctx *c, struct import *import);
/* What follows the rows: key files, homes and invitations. A dry run only lists them. */
MUST_USE bool import_finish(struct ctx *c, struct import *import);

/* Adds a line to the report. The text may hold anything that a user wrote. */
PRINTF(2) void import_say(struct buffer *report, const char *format, ...);
