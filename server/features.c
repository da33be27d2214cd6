#include "server/core/portal/feature.h"

/* The features, and the parts of the core that give the portal something. The order is that of the sidebar. */
#define EACH_FEATURE(X)                                                                                                \
    X(cli)                                                                                                             \
    X(accounts)                                                                                                        \
    X(mirror)                                                                                                          \
    X(messages)                                                                                                        \
    X(home)                                                                                                            \
    X(search)                                                                                                          \
    X(sweeps)                                                                                                          \
    X(submit)                                                                                                          \
    X(jobs)                                                                                                            \
    X(extensions)                                                                                                      \
    X(files)                                                                                                           \
    X(apps)                                                                                                            \
    X(cluster)                                                                                                         \
    X(reservations)                                                                                                    \
    X(usage)                                                                                                           \
    X(fairshare)                                                                                                       \
    X(snapshots)                                                                                                       \
    X(storage)                                                                                                         \
    X(models)                                                                                                          \
    X(keys)                                                                                                            \
    X(groups)                                                                                                          \
    X(requests)                                                                                                        \
    X(notifications)                                                                                                   \
    X(slack)                                                                                                           \
    X(tokens)                                                                                                          \
    X(client)                                                                                                          \
    X(sign_in)                                                                                                         \
    X(sso)                                                                                                             \
    X(people)                                                                                                          \
    X(lifecycle)                                                                                                       \
    X(login_check)                                                                                                     \
    X(mailings)                                                                                                        \
    X(signup)                                                                                                          \
    X(import)                                                                                                          \
    X(drift)                                                                                                           \
    X(node_checks)                                                                                                     \
    X(admin)                                                                                                           \
    X(operations)                                                                                                      \
    X(help)                                                                                                            \
    X(openapi)

#define DECLARE(name) extern const struct feature name##_feature;
#define ADDRESS(name) &name##_feature,

EACH_FEATURE(DECLARE)

const struct feature *const features[] = {EACH_FEATURE(ADDRESS) NULL};
