/* What users, groups and Slurm accounts may be called. The portal and the agent apply the same rules. */
#pragma once

#include "base/ctx.h"

/* For the names that Gatehouse makes. */
#define NAME_RULE "2 to 32 lower-case letters, digits, hyphens or underscores, starting with a letter"
bool name_is_valid(const char *name);

/* For those that a site already has, in any alphabet and case. Such a name is never an option, a path or a list, and
 * needs no quoting in a shell or an LDAP filter. */
#define SITE_NAME_RULE "up to 100 bytes of letters, digits and . _ - + @, starting with a letter, a digit or _"
bool name_is_usable(const char *name);

/* How the name service spells a user. Slurm's database keeps names in lower case unless it is told not to, and relies
 * on the name service to take them for the real ones. A name that is nobody's stays as it is. */
const char *name_as_resolved(struct ctx *c, const char *name);
