# shellcheck shell=bash
#APP title = VS Code
#APP summary = The editor in your browser, by code-server.
#APP program = code-server
#APP missing = Run "conda install -c conda-forge code-server" in an environment of yours, and choose that environment.
#APP conda = code-server
#APP checks_secret = yes
#APP cookie = code-server-session

HASHED_PASSWORD=$(printf %s "$APP_SECRET" | sha256sum | cut -d ' ' -f 1)
export HASHED_PASSWORD
exec code-server --bind-addr "$APP_HOST:$PORT" --auth password --disable-telemetry --disable-update-check \
    --extensions-dir "$HOME/.local/share/code-server/extensions" --session-socket "$APP_TMP/session" .
