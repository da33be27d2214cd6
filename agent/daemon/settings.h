/* The agent's own config file. Root owns it, and it bounds all that the agent will touch. */
#pragma once

#include "base/config.h"

enum { FIRST_ORDINARY_ID = 1000 };

extern struct agent_config {
    const char *socket, *state_folder, *portal_user, *helper_user;
    const char *managed_group, *reserved_names, *home_root, *shell, *skeleton, *key_folder, *readable_roots;
    int64_t first_id, last_id;
    const char *slurm_url, *slurm_programs, *slurm_conf_file, *slurm_key_file, *slurm_operator, *slurm_user,
        *parent_account;
    int64_t default_shares;
    const char *account_command;
    struct {
        const char *url, *ca_file, *bind_dn, *password_file, *people, *groups, *name_attribute;
        int64_t timeout_seconds;
        bool copies_keys;
    } ldap;
} config;

extern const struct setting agent_settings[];
