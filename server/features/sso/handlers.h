/* The handlers in routes.c's table. Private to this feature. */
#pragma once

#include "server/features/sso/identities.h"

/* authorization.c */
route_handler start_sso, confirm_by_sso, finish_sso;

/* linking.c */
route_handler show_stranger, link_stranger, show_own_link, unlink_own, unlink_person;
/* Remembers for a while that this browser has proved an identity that no account has, and sends it on to choose. */
MUST_USE bool receive_stranger(struct ctx *c, struct request *r, const struct identity *identity);

/* mailed_proof.c */
#define CONFIRM_BY_MAIL "/sso/confirm/mail"
route_handler show_mailed_proof, send_mailed_proof, take_mailed_proof;
