#include "agent/daemon/directory/session.h"

#include "agent/daemon/directory/libldap.h"
#include "agent/daemon/settings.h"
#include "base/file.h"

#include <pwd.h>
#include <signal.h>
#include <sys/mman.h>

enum { MAX_PASSWORD_BYTES = 1024 };

struct session {
    LDAP *ldap;
    session_work *work;
    char password[MAX_PASSWORD_BYTES + 1];
    int server_count;
};

/* Shared with the child of the session in progress. */
static volatile sig_atomic_t *has_timed_out;

static bool read_password(struct ctx *c, char *password)
{
    int fd = file_own(c, open(config.ldap.password_file, O_RDONLY | O_CLOEXEC));
    struct stat status;

    if (fd < 0 || fstat(fd, &status) != 0 || read(fd, password, MAX_PASSWORD_BYTES) < 0)
        return fail_errno(c, E_UNAVAILABLE, "The agent cannot read %s", config.ldap.password_file);
    password[strcspn(password, "\r\n")] = '\0';
    if (status.st_uid != 0 || (status.st_mode & (S_IRWXG | S_IRWXO)))
        return fail(c, E_UNAVAILABLE, "%s must belong to root and be closed to everyone else.",
                    config.ldap.password_file);
    return *password || fail(c, E_UNAVAILABLE, "%s holds no password.", config.ldap.password_file);
}

bool sessions_start(struct ctx *c)
{
    if (!*config.ldap.url)
        return true;
    if (!*config.ldap.people)
        return fail(c, E_INVALID, "[ldap] people must be set, to the entry below which the accounts are.");
    if (!*config.ldap.bind_dn != !*config.ldap.password_file)
        return fail(c, E_INVALID, "[ldap] bind_dn and password_file go together.");
    if (access(config.ldap.ca_file, R_OK) != 0)
        return fail_errno(c, E_INVALID, "[ldap] ca_file cannot be read: %s", config.ldap.ca_file);
    return libldap_load(c);
}

static void time_out(int signal_number)
{
    *has_timed_out = true;
    _exit(0);
}

/* The library's own time-outs do not cover every step of TLS. */
static void start_step(const struct session *session)
{
    alarm((unsigned)(config.ldap.timeout_seconds * session->server_count + 1));
}

/* `doing` completes "The directory refused to ...". */
static bool check(struct ctx *c, const struct session *session, int outcome, const char *doing)
{
    char *said = NULL;

    alarm(0);
    if (outcome == LDAP_SUCCESS)
        return true;
    libldap.get_option(session->ldap, LDAP_OPT_DIAGNOSTIC_MESSAGE, (void *)&said);
    const char *detail = text_is_empty(said) ? "" : text_format(c, " (%.300s)", said);
    libldap.memfree(said);
    if (outcome >= 0)
        return fail(c, E_UNAVAILABLE, "The directory refused to %s: %s%s.", doing, libldap.err2string(outcome), detail);
    /* A certificate that fails its check is told from a server that is down only by there being a detail. */
    if (*detail && outcome != LDAP_TIMEOUT)
        return fail(c, E_UNAVAILABLE,
                    "TLS with the directory at %s failed%s. Its certificate must be current, be for that name, and be "
                    "signed by one in %s.",
                    config.ldap.url, detail, config.ldap.ca_file);
    return fail(c, E_UNAVAILABLE, "The directory at %s does not answer.", config.ldap.url);
}

static bool set_options(LDAP *ldap)
{
    struct timeval timeout = {.tv_sec = config.ldap.timeout_seconds};
    const struct {
        int option;
        const void *value;
    } options[] = {
        {LDAP_OPT_PROTOCOL_VERSION, &(int){LDAP_VERSION3}},
        {LDAP_OPT_REFERRALS, LDAP_OPT_OFF},
        {LDAP_OPT_NETWORK_TIMEOUT, &timeout},
        {LDAP_OPT_TIMEOUT, &timeout},
        {LDAP_OPT_X_TLS_REQUIRE_CERT, &(int){LDAP_OPT_X_TLS_HARD}},
        {LDAP_OPT_X_TLS_PROTOCOL_MIN, &(int){LDAP_OPT_X_TLS_PROTOCOL_TLS1_2}},
        {LDAP_OPT_X_TLS_CACERTFILE, config.ldap.ca_file},
        {LDAP_OPT_X_TLS_CACERTDIR, NULL},
        {LDAP_OPT_X_TLS_NEWCTX, &(int){0}}, /* puts the TLS options into force, so it comes last */
    };

    for (size_t i = 0; i < COUNT(options); i++)
        if (libldap.set_option(ldap, options[i].option, options[i].value) != LDAP_OPT_SUCCESS)
            return false;
    return true;
}

static int bind_as(struct session *session, const char *dn, const char *password)
{
    struct berval secret = {strlen(password), (char *)password};

    start_step(session);
    return libldap.sasl_bind_s(session->ldap, dn, LDAP_SASL_SIMPLE, &secret, NULL, NULL, NULL);
}

static bool connect_to_server(struct ctx *c, struct session *session)
{
    if (libldap.initialize(&session->ldap, config.ldap.url) != LDAP_SUCCESS)
        return fail(c, E_UNAVAILABLE, "[ldap] url is not an address that OpenLDAP can read.");
    if (!set_options(session->ldap))
        return fail(c, E_UNAVAILABLE, "The user %s cannot read certificates from %s.", config.slurm_operator,
                    config.ldap.ca_file);
    start_step(session);
    return (text_starts(config.ldap.url, "ldaps://")
            || check(c, session, libldap.start_tls_s(session->ldap, NULL, NULL), "start TLS"))
        && check(c, session, bind_as(session, config.ldap.bind_dn, session->password),
                 text_format(c, "let %s in", *config.ldap.bind_dn ? config.ldap.bind_dn : "an anonymous user"));
}

static bool run_session(struct ctx *c, struct call *call, void *state)
{
    struct session *session = state;

    (void)signal(SIGALRM, time_out);
    (void)signal(SIGPIPE, SIG_IGN);
    if (!connect_to_server(c, session) || !session->work(c, call, session))
        return false;
    libldap.unbind_ext_s(session->ldap, NULL, NULL);
    return true;
}

bool in_session(struct ctx *c, struct call *call, session_work *work)
{
    struct session session = {.work = work, .server_count = (int)json_array_size(j_split(c, config.ldap.url, ' '))};

    if (!*config.ldap.url)
        return fail(c, E_UNAVAILABLE, "The agent's config names no directory: [ldap] url is not set.");
    has_timed_out = mmap(NULL, sizeof *has_timed_out, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (has_timed_out == MAP_FAILED)
        return fail_errno(c, E_INTERNAL, "mmap");

    bool ok = (!*config.ldap.bind_dn || read_password(c, session.password))
           && run_as(c, config.slurm_operator, call, run_session, &session);
    explicit_bzero(session.password, sizeof session.password);
    if (*has_timed_out) {
        recover(c);
        ok = fail(c, E_UNAVAILABLE, "The directory at %s does not answer.", config.ldap.url);
    }
    munmap((void *)has_timed_out, sizeof *has_timed_out);
    return ok;
}

static json_t *read_entry(struct ctx *c, LDAP *ldap, LDAPMessage *message, char **attributes)
{
    char *dn = libldap.get_dn(ldap, message);
    json_t *entry = OBJECT(c, {"dn", J(dn)});

    libldap.memfree(dn);
    for (; *attributes; attributes++) {
        struct berval **values = libldap.get_values_len(ldap, message, *attributes);
        json_t *texts = j_array(c);

        for (size_t i = 0; values && values[i]; i++)
            j_push(texts, text_mend(c, values[i]->bv_val, values[i]->bv_len));
        libldap.value_free_len(values);
        j_set(entry, *attributes, texts);
    }
    return entry;
}

bool session_search(struct ctx *c, struct session *session, const char *base, const char *filter,
                    const char *attributes, json_t **entries)
{
    char **names = text_split(c, attributes, ' ');
    LDAPMessage *found = NULL;

    start_step(session);
    bool ok = check(c, session,
                    libldap.search_ext_s(session->ldap, base, LDAP_SCOPE_SUBTREE, filter, names, 0, NULL, NULL, NULL,
                                         LDAP_NO_LIMIT, &found),
                    text_format(c, "search %s", base));
    *entries = j_array(c);
    for (LDAPMessage *each = ok ? libldap.first_entry(session->ldap, found) : NULL; each;
         each = libldap.next_entry(session->ldap, each))
        j_push(*entries, read_entry(c, session->ldap, each, names));
    libldap.msgfree(found);
    return ok;
}

/* A directory matches names in any case, and may know kim@example.org as kim. So an entry that is not spelt like the
 * user counts only if the name service does not take it for someone else's. */
enum likeness { SOMEONE_ELSE, SAME_NAME, SAME_UID };

/* A directory matches names in any case, and may know kim@example.org as kim. So an entry that is not spelt like the
 * user counts only if it has their uid, or if the name service does not take it for someone else's. */
static enum likeness likeness_of(struct ctx *c, const json_t *entry, const char *name)
{
    const json_t *spellings = json_object_get(entry, config.ldap.name_attribute), *spelling;
    const struct passwd *found = getpwnam(name);
    int64_t uid = found ? (int64_t)found->pw_uid : -1;
    size_t i;

    if (text_equal(entry_value(entry, "uidNumber"), text_of_int(c, uid)))
        return SAME_UID;
    if (j_includes(spellings, name))
        return SAME_NAME;
    json_array_foreach (spellings, i, spelling) {
        if (text_equal(text_lower(c, json_string_value(spelling)), text_lower(c, name))) {
            found = getpwnam(json_string_value(spelling));
            return uid < 0 || !found || found->pw_uid == uid ? SAME_NAME : SOMEONE_ELSE;
        }
    }
    /* The directory may keep the attribute from being read. */
    return json_array_size(spellings) || strchr(name, '@') ? SOMEONE_ELSE : SAME_NAME;
}

bool session_find_user(struct ctx *c, struct session *session, const char *name, const char *attributes, json_t **entry)
{
    const char *key = config.ldap.name_attribute, *local = text_from(c, name, strcspn(name, "@"));
    enum likeness best = SOMEONE_ELSE;
    json_t *entries, *each;
    size_t count = 0, i;

    *entry = NULL;
    if (!session_search(c, session, config.ldap.people, text_format(c, "(|(%s=%s)(%s=%s))", key, name, key, local),
                        text_format(c, "%s %s uidNumber", attributes, key), &entries))
        return false;
    json_array_foreach (entries, i, each) {
        enum likeness likeness = likeness_of(c, each, name);

        if (likeness > best) {
            best = likeness;
            *entry = each;
            count = 0;
        }
        count += likeness == best;
    }
    if (!*entry || count == 1)
        return true;
    *entry = NULL;
    return fail(c, E_CONFLICT, "The directory has several accounts called %s.", name);
}

const char *entry_value(const json_t *entry, const char *attribute)
{
    return json_string_value(json_array_get(json_object_get(entry, attribute), 0));
}

static LDAPMod **modifications(struct ctx *c, int operation, json_t *attributes)
{
    LDAPMod **list = NEW(c, LDAPMod *, json_object_size(attributes) + 1), **next = list;
    const char *name;
    json_t *values;

    json_object_foreach (attributes, name, values) {
        size_t count = json_is_array(values) ? json_array_size(values) : 1;
        char **texts = NEW(c, char *, count + 1);

        for (size_t i = 0; i < count; i++)
            texts[i] = text_copy(c, json_string_value(json_is_array(values) ? json_array_get(values, i) : values));
        *next = NEW(c, LDAPMod, 1);
        **next++ = (LDAPMod){operation, text_copy(c, name), {.modv_strvals = texts}};
    }
    return list;
}

bool session_add(struct ctx *c, struct session *session, const char *dn, json_t *attributes)
{
    start_step(session);
    return check(c, session,
                 libldap.add_ext_s(session->ldap, dn, modifications(c, LDAP_MOD_ADD, attributes), NULL, NULL),
                 text_format(c, "add %s", dn));
}

bool session_change(struct ctx *c, struct session *session, const char *dn, enum change change, json_t *attributes)
{
    static const int operations[] = {
        [ADD_VALUES] = LDAP_MOD_ADD, [DELETE_VALUES] = LDAP_MOD_DELETE, [REPLACE_VALUES] = LDAP_MOD_REPLACE};

    start_step(session);
    int outcome = libldap.modify_ext_s(session->ldap, dn, modifications(c, operations[change], attributes), NULL, NULL);
    bool was_so = (change == ADD_VALUES && outcome == LDAP_TYPE_OR_VALUE_EXISTS)
               || (change == DELETE_VALUES && outcome == LDAP_NO_SUCH_ATTRIBUTE);
    return check(c, session, was_so ? LDAP_SUCCESS : outcome, text_format(c, "change %s", dn));
}

bool session_bind(struct ctx *c, struct session *session, const char *dn, const char *password)
{
    /* LDAP takes an empty password for an anonymous bind, which succeeds. */
    int outcome = *password ? bind_as(session, dn, password) : LDAP_INVALID_CREDENTIALS;

    /* Servers report a locked or disabled account with the last two. */
    if (outcome == LDAP_INVALID_CREDENTIALS || outcome == LDAP_INAPPROPRIATE_AUTH
        || outcome == LDAP_CONSTRAINT_VIOLATION || outcome == LDAP_UNWILLING_TO_PERFORM)
        return fail(c, E_UNAUTHENTICATED, "The directory does not accept that password.");
    return check(c, session, outcome, "check a password");
}
