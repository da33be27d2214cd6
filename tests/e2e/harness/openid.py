"""An OpenID provider on loopback, made of Authlib's server. It is reached as `localhost`, so that to a browser it is
another site than the portal on 127.0.0.1."""

import contextlib
import logging
import threading
import time
from types import SimpleNamespace

import flask
from authlib.integrations.flask_oauth2 import AuthorizationServer
from authlib.oauth2.rfc6749 import AccessDeniedError, AuthorizationCodeGrant, ClientMixin
from authlib.oauth2.rfc7636 import CodeChallenge
from authlib.oidc.core import AuthorizationCodeMixin, AuthorizationSessionMixin, OpenIDCode, UserInfo
from joserfc import jwk, jws
from werkzeug.serving import make_server

from harness.sandbox import unique

CLIENT_ID, CLIENT_SECRET = "gatehouse", "sample-client-secret"
LOGIN_PAGE = """<!doctype html><title>Sample ID</title><form method="post">
<label>Subject <input name="subject"></label><button>Allow</button></form>"""


def new_key(kind="RSA", size=2048):
    return jwk.generate_key(kind, size, {"kid": unique("key"), "use": "sig"})


class Client(ClientMixin):
    def __init__(self, provider):
        self.provider = provider

    def get_client_id(self):
        return CLIENT_ID

    def get_allowed_scope(self, scope):
        return scope

    def check_redirect_uri(self, redirect_uri):
        return redirect_uri in self.provider.redirect_uris

    def check_client_secret(self, client_secret):
        return client_secret == CLIENT_SECRET

    def check_endpoint_auth_method(self, method, endpoint):
        return method == self.provider.auth_method

    def check_response_type(self, response_type):
        return response_type == "code"

    def check_grant_type(self, grant_type):
        return grant_type == "authorization_code"


class Code(SimpleNamespace, AuthorizationCodeMixin):
    def get_redirect_uri(self):
        return self.redirect_uri

    def get_scope(self):
        return self.scope

    def get_nonce(self):
        return self.nonce

    def get_auth_time(self):
        return self.auth_time


class Login(AuthorizationSessionMixin):
    """Someone who has just filled in the provider's form."""

    def __init__(self, subject):
        self.subject = subject

    def get_user(self):
        return self.subject

    def get_interaction_time(self, request, interaction):
        return time.time()


class Grant(AuthorizationCodeGrant):
    TOKEN_ENDPOINT_AUTH_METHODS = ("client_secret_basic", "client_secret_post", "none")

    def save_authorization_code(self, code, request):
        names = ("redirect_uri", "scope", "nonce", "code_challenge", "code_challenge_method")
        asked = {name: request.payload.data[name] for name in names}
        self.server.codes[code] = Code(code=code, subject=request.user, auth_time=request.auth_time, **asked)

    def query_authorization_code(self, code, client):
        return self.server.codes.get(code)

    def delete_authorization_code(self, authorization_code):
        del self.server.codes[authorization_code.code]

    def authenticate_user(self, authorization_code):
        return authorization_code.subject


class IdTokens(OpenIDCode):
    def __init__(self, provider):
        super().__init__(require_nonce=True)
        self.provider = provider

    def exists_nonce(self, nonce, request):
        return False

    def get_client_algorithm(self, client):
        return self.provider.algorithm

    def get_client_claims(self, client):
        return {"iss": self.provider.issuer}

    def generate_user_info(self, user, scope, claims):
        return UserInfo(sub=user, **self.provider.users.get(user, {}))

    def encode_id_token(self, token, request):
        made = super().encode_id_token(token, request)
        if not self.provider.rewrite:
            return made
        parts = jws.extract_compact(made.encode())
        return self.provider.rewrite(parts.protected, flask.json.loads(parts.payload))


class Provider:
    """`users` holds each subject's claims, and `userinfo` those that only that endpoint gives (None: it refuses). A
    test that needs a faulty token sets `rewrite`, which gets the header and the claims that Authlib made."""

    def __init__(self):
        self.app = flask.Flask(__name__)
        self.http = make_server("127.0.0.1", 0, self.app, threaded=True)
        self.issuer = f"http://localhost:{self.http.server_port}"
        self.redirect_uris, self.users, self.userinfo, self.tokens = [], {}, {}, {}
        self.first_key, self.auth_method = new_key(), "client_secret_basic"
        self.reset()
        self.oauth = AuthorizationServer(
            self.app,
            query_client=lambda name: Client(self) if name == CLIENT_ID else None,
            save_token=lambda token, request: self.tokens.update({token["access_token"]: request.user}),
            resolve_jwks=lambda: self.key,
        )
        self.awake, self.calls = threading.Lock(), []
        self.app.before_request(self.wait_until_awake)
        self.oauth.codes = {}
        self.oauth.register_grant(Grant, [IdTokens(self), CodeChallenge()])
        self.app.add_url_rule("/.well-known/openid-configuration", view_func=self.describe)
        self.app.add_url_rule("/keys", view_func=self.publish_keys)
        self.app.add_url_rule("/authorize", view_func=self.authorize, methods=["GET", "POST"])
        self.app.add_url_rule("/token", "token", lambda: self.oauth.create_token_response(), methods=["POST"])
        self.app.add_url_rule("/userinfo", view_func=self.tell_more)

    def reset(self):
        self.key, self.published, self.algorithm, self.rewrite = self.first_key, [self.first_key], "RS256", None

    def hung(self):
        """Within this context it takes requests, and answers them only at the end."""
        return self.awake

    def wait_until_awake(self):
        self.calls.append(flask.request.path)
        with self.awake:
            pass

    def add_user(self, **claims):
        subject = unique("subject")
        self.users[subject] = claims
        return subject

    def describe(self):
        return {
            "issuer": self.issuer,
            "authorization_endpoint": f"{self.issuer}/authorize",
            "token_endpoint": f"{self.issuer}/token",
            "userinfo_endpoint": f"{self.issuer}/userinfo",
            "jwks_uri": f"{self.issuer}/keys",
            "token_endpoint_auth_methods_supported": [self.auth_method],
        }

    def publish_keys(self):
        return {"keys": [key.as_dict(private=False) for key in self.published]}

    def authorize(self):
        """An empty subject refuses."""
        if flask.request.method == "GET":
            return LOGIN_PAGE
        subject = flask.request.form["subject"] or None
        grant = self.oauth.get_consent_grant(session=Login(subject))
        refusal = None if subject else AccessDeniedError(redirect_uri=grant.redirect_uri)
        return self.oauth.create_authorization_response(grant_user=subject, grant=grant, error=refusal)

    def tell_more(self):
        subject = self.tokens[flask.request.authorization.token]
        more = self.userinfo.get(subject, {})
        return ("", 401) if more is None else {"sub": subject} | more

    def config(self, folder, secret=CLIENT_SECRET, more=""):
        """The portal's section for this provider."""
        (folder / "sso-secret").write_text(f"{secret}\n")
        secret_line = f"client_secret_file = {folder}/sso-secret\n" if secret else ""
        return f"[sso]\nname = Sample ID\nissuer = {self.issuer}\nclient_id = {CLIENT_ID}\n{secret_line}{more}"

    @contextlib.contextmanager
    def serving(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        thread = threading.Thread(target=self.http.serve_forever, args=[0.02])
        thread.start()
        try:
            yield self
        finally:
            self.http.shutdown()
            thread.join()
