/* OpenLDAP's client library. It is loaded when needed rather than linked, because its file's name differs between
 * Debian 12 and 13 while these functions do not. */
#pragma once

#include "base/ctx.h"

#include <ldap.h>

#define EACH_LDAP_FUNCTION(X)                                                                                          \
    X(initialize)                                                                                                      \
    X(set_option)                                                                                                      \
    X(get_option)                                                                                                      \
    X(start_tls_s)                                                                                                     \
    X(sasl_bind_s)                                                                                                     \
    X(search_ext_s)                                                                                                    \
    X(add_ext_s)                                                                                                       \
    X(modify_ext_s)                                                                                                    \
    X(first_entry)                                                                                                     \
    X(next_entry)                                                                                                      \
    X(get_dn)                                                                                                          \
    X(get_values_len)                                                                                                  \
    X(value_free_len)                                                                                                  \
    X(msgfree)                                                                                                         \
    X(memfree)                                                                                                         \
    X(unbind_ext_s)                                                                                                    \
    X(err2string)

#define LDAP_MEMBER(name) __typeof__(ldap_##name) *(name);
extern struct libldap {
    EACH_LDAP_FUNCTION(LDAP_MEMBER)
} libldap;

MUST_USE bool libldap_load(struct ctx *c);
