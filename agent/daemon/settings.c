#include "agent/daemon/settings.h"

#include "agent/daemon/directory/backend.h"

#include "slurm/rest.h"

#include <stdlib.h>
#include <unistd.h>

struct agent_config config;

static bool setting_id(struct ctx *c, const char *value, void *target)
{
    return setting_count(c, value, target)
        && (*(int64_t *)target >= FIRST_ORDINARY_ID
            || fail(c, E_INVALID, "must be %d or more: lower ids belong to the system", FIRST_ORDINARY_ID));
}

static bool setting_paths(struct ctx *c, const char *value, void *target)
{
    for (char **path = text_split(c, value, ' '); *path; path++)
        if (**path && (**path != '/' || text_ends(*path, "/")))
            return fail(c, E_INVALID, "must be absolute paths with spaces between them and no slash at their ends");
    return setting_text(c, value, target);
}

static bool setting_conf_file(struct ctx *c, const char *value, void *target)
{
    return setting_path(c, *value ? value : or_empty(getenv("SLURM_CONF")), target);
}

/* By default the system's own, which Debian and Red Hat keep in different places. */
static bool setting_ca_file(struct ctx *c, const char *value, void *target)
{
    const char *debian = "/etc/ssl/certs/ca-certificates.crt", *red_hat = "/etc/pki/tls/certs/ca-bundle.crt";

    return setting_path(c, *value ? value : access(debian, F_OK) == 0 ? debian : red_hat, target);
}

static bool setting_ldap_urls(struct ctx *c, const char *value, void *target)
{
    const char *scheme = text_starts(value, "ldaps://") ? "ldaps://" : "ldap://";

    for (char **url = text_split(c, value, ' '); *url; url++)
        if (**url && (!text_starts(*url, scheme) || strchr(*url, ',')))
            return fail(c, E_INVALID,
                        "must be addresses with spaces between them, all starting with ldaps:// or all with ldap://");
    return setting_text(c, value, target);
}

const struct setting agent_settings[] = {
    {"agent", "socket", setting_path, &config.socket, "/run/gatehouse-agent/socket"},
    {"agent", "state_folder", setting_path, &config.state_folder, "/var/lib/gatehouse-agent"},
    {"agent", "portal_user", setting_text, &config.portal_user, "gatehouse"},
    {"agent", "helper_user", setting_text, &config.helper_user, "nobody"},
    {"accounts", "backend", setting_account_backend, &account_backend, "local"},
    {"accounts", "command", setting_path, &config.account_command, ""},
    {"accounts", "managed_group", setting_text, &config.managed_group, "gatehouse-users"},
    /* Packages, sudo and polkit give rights to these names, whenever they come to exist. */
    {"accounts", "reserved_names", setting_text, &config.reserved_names,
     "adm admin admins all disk docker incus incus-admin kvm libvirt lpadmin lxd munge operator root shadow slurm "
     "slurmrestd staff sudo wheel"},
    {"accounts", "first_id", setting_id, &config.first_id, NULL},
    {"accounts", "last_id", setting_id, &config.last_id, NULL},
    {"accounts", "home_root", setting_path, &config.home_root, NULL},
    {"accounts", "shell", setting_path, &config.shell, "/bin/bash"},
    {"accounts", "skeleton", setting_path, &config.skeleton, "/etc/skel"},
    {"accounts", "key_folder", setting_path, &config.key_folder, NULL},
    {"accounts", "readable_roots", setting_paths, &config.readable_roots, ""},
    {"ldap", "url", setting_ldap_urls, &config.ldap.url, ""},
    {"ldap", "ca_file", setting_ca_file, &config.ldap.ca_file, ""},
    {"ldap", "bind_dn", setting_text, &config.ldap.bind_dn, ""},
    {"ldap", "password_file", setting_path, &config.ldap.password_file, ""},
    {"ldap", "people", setting_text, &config.ldap.people, ""},
    {"ldap", "groups", setting_text, &config.ldap.groups, ""},
    {"ldap", "name_attribute", setting_text, &config.ldap.name_attribute, "uid"},
    {"ldap", "ssh_keys", setting_switch, &config.ldap.copies_keys, "yes"},
    {"ldap", "timeout", setting_duration, &config.ldap.timeout_seconds, "5s"},
    {"slurm", "url", setting_slurm_url, &config.slurm_url, NULL},
    {"slurm", "programs", setting_path, &config.slurm_programs, ""},
    {"slurm", "conf_file", setting_conf_file, &config.slurm_conf_file, ""},
    {"slurm", "key_file", setting_path, &config.slurm_key_file, NULL},
    {"slurm", "operator", setting_text, &config.slurm_operator, "gatehouse-operator"},
    {"slurm", "slurm_user", setting_text, &config.slurm_user, "slurm"},
    {"slurm", "parent_account", setting_text, &config.parent_account, "root"},
    {"slurm", "default_shares", setting_count, &config.default_shares, "100"},
    {0},
};
