#include "fuzz.h"

#include "notify/mail.h"
#include "server/directory/roster.h"

void fuzz(struct ctx *c, struct bytes input)
{
    json_t *people, *person;
    const char *username;

    if (!roster_parse(c, input, &people)) {
        require(c->error.code == E_INVALID);
        return;
    }
    json_object_foreach (people, username, person) {
        require(*username && !text_has_control(username, "") && !text_has_control(j_text(person, "full_name"), ""));
        require(!*j_text(person, "email") || mail_address_is_valid(j_text(person, "email")));
    }
}
