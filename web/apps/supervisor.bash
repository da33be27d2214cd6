# shellcheck shell=bash disable=SC2317,SC2154 # some functions are for app_main alone, and the portal sets app_guard
# Runs app_main on a free port, and keeps a report for the portal: "NODE PORT WORK CONNECTIONS".
# The port is reported only while every socket that listens on it is this user's, so the secret goes to nobody else.
set +eu

# For app_main, which runs in a subshell.
app_supervisor=$$
app_is_ready() { kill -USR1 "$app_supervisor"; }
app_is_busy() { kill -USR2 "$app_supervisor"; }

app_activate() {
    local name=${APP_ENVIRONMENT/#\~/$HOME}
    if [[ -f $name/bin/activate && ! -d $name/conda-meta ]]; then
        # shellcheck source=/dev/null
        source "$name/bin/activate"
    elif [[ $(type -t conda) ]]; then
        eval "$(conda shell.bash hook)" && conda activate "$name"
    elif [[ -d $name/bin ]]; then
        PATH=$(cd "$name" && pwd)/bin:$PATH
    else
        echo "The environment $name is not a folder, and conda is not on PATH." >&2
        return 1
    fi
}

# Installs the program in the environment that was named, or else in one of its own, which later jobs find too.
app_install() {
    local tool
    if [[ $APP_ENVIRONMENT && $APP_PIP ]]; then
        python3 -m pip install --progress-bar off "$APP_PIP"
        return
    fi
    mkdir -p "${app_own%/*}" && rm -rf "$app_own" || return
    if [[ $APP_PIP ]]; then
        python3 -m venv "$app_own" && "$app_own/bin/pip" install --no-cache-dir --progress-bar off "$APP_PIP"
    else
        for tool in micromamba mamba conda ''; do [[ $(type -t "$tool") ]] && break; done
        [[ $tool ]] || echo "$APP_CONDA comes from conda-forge, and none of micromamba, mamba and conda is on PATH." >&2
        [[ $tool ]] && "$tool" create --yes --override-channels --channel conda-forge --prefix "$app_own" "$APP_CONDA"
    fi && touch "$app_own/.installed" && return
    rm -rf "$app_own"
    return 1
}

app_has_program() {
    command -v "$APP_PROGRAM" >/dev/null && return
    [[ -e $app_own/.installed ]] && PATH=$app_own/bin:$PATH && command -v "$APP_PROGRAM" >/dev/null
}

# The guard has to start a new shell, which gets all that the set-up lines have left in this one.
app_main_with_state() {
    local app_name
    shopt -p
    for app_name in $(compgen -v); do
        [[ $app_name =~ ^(BASH.*|_|E?UID|PPID|SHELLOPTS|FUNCNAME|GROUPS|S?RANDOM|SECONDS|LINENO|EPOCH.*|PIPESTATUS|DIRSTACK)$ ]] ||
            declare -p "$app_name"
    done 2>/dev/null
    declare -f
    echo app_main
}

app_main_under_guard() {
    printf %s "$app_guard" >"$APP_TMP/.guard.py" || exit
    exec python3 -IS "$APP_TMP/.guard.py" "$app_address" "$app_public_port" "$PORT" "$BASH" <(app_main_with_state)
}

# Sets app_holder, and counts the connections. A listener of this user's on some other address is "elsewhere": it leaves
# the node's own address free for anyone.
app_look_at() {
    local a b c d
    IFS=. read -r a b c d <<<"$APP_HOST"
    read -r app_holder app_connections < <(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
        awk -v port="$(printf ':%04X$' "$1")" -v me="$UID" \
            -v host="$(printf '^0+:|%02X%02X%02X%02X:' "$d" "$c" "$b" "$a")" '
            $2 ~ port && $4 == "0A" { if ($8 != me) other = 1; else if ($2 ~ host) mine = 1; else astray = 1 }
            $2 ~ port && $4 == "01" { count++ }
            END { print (other ? "other" : mine ? "me" : astray ? "elsewhere" : "nobody"), count + 0 }')
}

# Prints a free port of the range, other than PORT.
app_spare_port() {
    local port
    for _ in {1..100}; do
        port=$((app_first + (RANDOM * 32768 + RANDOM) % (app_last - app_first + 1)))
        app_look_at "$port"
        [[ $app_holder == nobody && $port != "$PORT" ]] && echo "$port" && return
    done
    echo "No port from $app_first to $app_last is free." >&2
    return 124
}

# The processor time, in hundredths of a second, of the processes that carry this job's id and of their descendants.
app_processor_time() {
    cat /proc/[0-9]*/stat 2>/dev/null | awk -v top=$$ \
        -v marked="$(grep -slzx "SLURM_JOB_ID=$SLURM_JOB_ID" /proc/[0-9]*/environ | cut -d/ -f3 | xargs)" '
        { pid = $1; sub(/.*\) /, ""); parent[pid] = $2; time[pid] = $12 + $13 + $14 + $15 }
        END {
            for (i = split(marked " " top, list); i; i--) ours[list[i]] = 1
            for (pid in time) {
                for (up = pid; (up in parent) && !(up in ours);) up = parent[up]
                if ((up in ours) && pid != top) sum += time[pid]
            }
            printf "%.0f\n", sum
        }'
}

# A login on the node counts too, for desktop VS Code.
app_measure_work() {
    local now change
    now=$(app_processor_time)
    change=$((now - app_time))
    if ((${change#-} > APP_BUSY_PERCENT * (SECONDS - app_measured))) || pgrep -u "$UID" '^sshd' &>/dev/null; then
        app_work=$((app_work + 1))
    fi
    app_time=$now app_measured=$SECONDS
}

app_report() {
    local line="$SLURMD_NODENAME $app_ready_port $app_work $app_connections"
    [[ $line == "$app_reported" && -e $APP_REPORT ]] && return
    echo "$line" >"$APP_REPORT.new" && mv -f "$APP_REPORT.new" "$APP_REPORT" && app_reported=$line
}

# Whoever binds a port that was let go is sent the secret, so the app must not outlive that.
app_end_if_port_is_lost() {
    app_look_at "$PORT" # the kernel's list can skip a socket while it changes
    [[ $app_holder != me ]] || return
    rm -f "$APP_REPORT"
    for _ in {1..20}; do kill -0 "$app_pid" 2>/dev/null && sleep 0.1; done
    if kill -KILL -- "-$app_pid" 2>/dev/null; then echo "It stopped listening on port $PORT, so it was ended." >&2; fi
    wait "$app_pid"
    exit
}

# Returns if another user takes the port. Otherwise the job ends when app_main does.
app_run() {
    local is_advised=
    rm -rf "${APP_TMP:?}"/*
    app_is_told=yes
    [[ -z $APP_SAYS_READY ]] || app_is_told=
    set -m
    if [[ $app_guard ]]; then app_main_under_guard; else app_main; fi </dev/null &
    app_pid=$!
    set +m
    while kill -0 "$app_pid" 2>/dev/null; do
        app_look_at "$PORT"
        if [[ $app_holder == other ]]; then
            echo "Another user's program listens on port $PORT." >&2
            kill -KILL -- "-$app_pid"
            return
        fi
        if ((app_ready_port)) && [[ $app_holder != me ]]; then
            app_end_if_port_is_lost
        elif [[ $app_holder == elsewhere && -z $is_advised ]]; then
            echo "It listens on port $PORT, but not on $APP_HOST, so the portal cannot use it." >&2
            is_advised=yes
        fi
        [[ $app_holder == me && $app_is_told ]] && app_ready_port=$app_public_port
        ((SECONDS - app_measured < 20)) || app_measure_work
        app_report
        if ((app_ready_port || SECONDS > 60)); then sleep 1; else sleep 0.25; fi
    done
    app_look_at "$PORT"
    [[ $app_holder == other ]] && return
    wait "$app_pid"
    exit
}

if [[ -z $APP_SECRET ]]; then
    echo "This script is an app's, and has no secret when it is sent as a job. Start it from the Apps page." >&2
    exit 1
fi
# Slurm starts a job in /tmp if its folder is missing.
[[ -z $APP_FOLDER ]] || (cd && cd -- "${APP_FOLDER/#\~/$HOME}") || exit 123
[[ -z $APP_ENVIRONMENT ]] || app_activate || exit 125
PATH=$PATH:$HOME/.local/bin
app_own=$HOME/.gatehouse-apps/environments/$APP_KIND
if [[ $APP_PROGRAM ]] && ! app_has_program; then
    if [[ -z $APP_PIP$APP_CONDA ]]; then
        echo "$APP_PROGRAM is not on PATH ($PATH)." >&2
        exit 127
    fi
    { flock 9; app_has_program || app_install; } 9>>"${APP_REPORT%/*}/.installing" && app_has_program || exit 122
fi
if [[ $app_guard ]] && ! python3 -IS -c 'import ctypes, sys; sys.exit(sys.version_info < (3, 8))'; then
    echo "The guard needs python3, 3.8 or later and with ctypes, on PATH ($PATH)." >&2
    exit 121
fi

APP_TMP=$(mktemp -d /tmp/app.XXXXXX) || exit
read -r app_first app_last PORT <<<"$APP_PORTS"
export APP_TMP PORT
app_ready_port=0 app_work=0 app_time=0 app_measured=$SECONDS app_reported=
trap 'rm -rf "$APP_TMP" "$APP_REPORT"' EXIT
trap 'app_is_told=yes' USR1
trap 'app_work=$((app_work + 1))' USR2

if [[ $APP_IS_TERMINAL ]]; then
    app_connections=0
    app_main </dev/null &
    while kill -0 $! 2>/dev/null; do
        app_measure_work
        app_report
        sleep 10
    done
    exit
fi

# Behind the guard the app has a port of its own on loopback, above those that the kernel hands out.
app_address=$APP_HOST
[[ -z $app_guard ]] || APP_HOST=127.0.0.1
for _ in {1..5}; do
    app_public_port=$PORT
    app_look_at "$PORT"
    if [[ $app_holder == nobody ]]; then
        [[ -z $app_guard ]] || PORT=$(app_first=61000 app_last=65535 app_spare_port) || exit
        app_run
    fi
    ((app_ready_port)) && exit 1 # the portal already sends to that port
    PORT=$(app_spare_port) || exit
done
exit 124
