#include "agent/daemon/verb.h"

const struct module apps_module = {0};
