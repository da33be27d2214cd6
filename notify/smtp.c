#include "notify/smtp.h"

#include "base/fetch.h"
#include "base/file.h"

#include <curl/curl.h>
#include <sys/param.h>

enum { TIMEOUT_SECONDS = 30, SMTP_AUTHENTICATION_REQUIRED = 530, SMTP_PASSWORDS_ARE_OFF = 550 };

static bool is_loopback(struct ctx *c, const char *url)
{
    const char *host = strstr(url, "//") + 2;

    return text_starts(host, "[::1]") || text_has_word("127.0.0.1 localhost", text_from(c, host, strcspn(host, ":/")));
}

static bool sign_in(struct ctx *c, CURL *curl, const struct smtp_server *server)
{
    struct bytes password;
    const char *token;

    curl_easy_setopt(curl, CURLOPT_USERNAME, server->username);
    if (!text_is_empty(server->oauth.token_url)) {
        if (!oauth_token(c, &server->oauth, &token))
            return false;
        curl_easy_setopt(curl, CURLOPT_LOGIN_OPTIONS, "AUTH=XOAUTH2");
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
        return true;
    }
    if (!file_read(c, AT_FDCWD, server->password_file, 4096, &password)) {
        const char *cause = recover(c).message;

        return fail(c, E_UNAVAILABLE, "The mail password cannot be read. %s", cause);
    }
    curl_easy_setopt(curl, CURLOPT_PASSWORD, text_trim(c, password.data));
    return true;
}

static bool aim(struct ctx *c, CURL *curl, const struct smtp_server *server)
{
    curl_easy_setopt(curl, CURLOPT_URL, server->url);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(
        curl, CURLOPT_USE_SSL,
        (long)(server->allow_plain_text || is_loopback(c, server->url) ? CURLUSESSL_NONE : CURLUSESSL_ALL));
    if (*server->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, server->ca_file);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)TIMEOUT_SECONDS);
    return !*server->username || sign_in(c, curl, server);
}

static const char *explain(struct ctx *c, const struct smtp_server *server, CURL *curl, CURLcode result,
                           const char *cause)
{
    long reply = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply);
    cause = *cause ? cause : curl_easy_strerror(result);
    if (result != CURLE_LOGIN_DENIED)
        return cause;
    if (!text_is_empty(server->oauth.token_url)) {
        oauth_forget_token();
        return text_format(c, "%s. The server does not take the OAuth token for %s.", cause, server->username);
    }
    return reply == SMTP_PASSWORDS_ARE_OFF
             ? CONCAT(c, cause, ". The server may take no passwords: see [mail] oauth_token_url.")
             : cause;
}

bool smtp_check(struct ctx *c, const struct smtp_server *server)
{
    CURL *curl = fetch_handle(c);
    char *cause = NEW(c, char, CURL_ERROR_SIZE);

    if (!aim(c, curl, server))
        return false;
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, "NOOP");
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);

    CURLcode result = curl_easy_perform(curl);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    return result == CURLE_OK || fail(c, E_UNAVAILABLE, "%s: %s", server->url, explain(c, server, curl, result, cause));
}

bool smtp_send(struct ctx *c, const struct smtp_server *server, const struct email *email)
{
    CURL *curl = fetch_handle(c);

    char cause[CURL_ERROR_SIZE] = "";
    long reply = 0;

    if (!aim(c, curl, server))
        return false;
    curl_mime *body = mime_body(c, curl, email);
    struct curl_slist *recipients = curl_slist_append(NULL, email->recipient);
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, email->sender);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, mime_headers(c, email));
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, body);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);

    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, NULL);
    curl_mime_free(body);
    curl_slist_free_all(recipients);
    bool is_refused = reply >= 500 && reply != SMTP_AUTHENTICATION_REQUIRED && result != CURLE_LOGIN_DENIED
                   && result != CURLE_USE_SSL_FAILED;
    return result == CURLE_OK
        || fail(c, is_refused ? E_INVALID : E_UNAVAILABLE, "The mail to %s was not sent: %s", email->recipient,
                explain(c, server, curl, result, cause));
}
