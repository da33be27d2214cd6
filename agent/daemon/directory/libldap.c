#include "agent/daemon/directory/libldap.h"

#include <dlfcn.h>

struct libldap libldap;

bool libldap_load(struct ctx *c)
{
    void *library = dlopen("libldap.so.2", RTLD_NOW);

    if (!library && !(library = dlopen("libldap-2.5.so.0", RTLD_NOW)))
        return fail(c, E_INVALID, "[ldap] needs OpenLDAP's library. Install libldap2, or on Debian 12 libldap-2.5-0.");

#define FIND(name) (libldap.name = dlsym(library, "ldap_" #name)) &&
    return (EACH_LDAP_FUNCTION(FIND) true) || fail(c, E_INVALID, "OpenLDAP's library is unfit: %s", dlerror());
}
