# shellcheck shell=bash
#APP title = Ray cluster
#APP summary = Ray on one node or several, with its dashboard.
#APP program = ray
#APP missing = Run "pip install 'ray[default]'" in an environment of yours, and choose that environment.
#APP pip = ray[default]
#APP checks_secret = yes
#APP takes_nodes = yes
#APP says_ready = yes
#APP busy_percent = 80
#APP usage = RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$APP_SECRET ray job submit --address ADDRESS --working-dir . -- python main.py

# Without token authentication, anyone in the cluster could run code as this user.
version=$(ray --version | grep -oE '[0-9]+\.[0-9]+' | head -n 1)
if [[ $(printf '%s\n' 2.52 "$version" | sort -V | head -n 1) != 2.52 ]]; then
    echo "Ray $version has no token authentication. Install 2.52 or later." >&2
    exit 1
fi
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$APP_SECRET RAY_USAGE_STATS_ENABLED=0
export RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 # or it holds its GPUs for 30 seconds after a stop
# Unless this file exists, Ray asks the metadata addresses of three clouds where it runs.
[[ -e ~/ray_bootstrap_config.yaml ]] || echo '{}' >~/ray_bootstrap_config.yaml || exit

# Ray would size itself by the whole node, and its fixed ports would clash with another user's.
cpus=$SLURM_CPUS_PER_TASK
megabytes=${SLURM_MEM_PER_NODE:-$((cpus * ${SLURM_MEM_PER_CPU:-1000}))}
options=(--block --num-cpus "$cpus" --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --memory $((megabytes * 600000))
    --object-store-memory $((megabytes * 300000)) --dashboard-agent-listen-port 0 --min-worker-port 0 --max-worker-port 0)
# Where all nodes are one host, they meet on loopback. Ray would replace 127.0.0.1 with the host's own address.
[[ $APP_HOST != 127.* ]] || options+=(--node-ip-address 127.0.0.2)

client_port=$(app_spare_port) || exit
ray start --head --port 0 --ray-client-server-port "$client_port" --temp-dir "$APP_TMP" --disable-usage-stats \
    --include-dashboard true --dashboard-host "$APP_HOST" --dashboard-port "$PORT" "${options[@]}" &
head=$! workers=$!
await() { until "$@"; do kill -0 "$head" && kill -0 "$workers" && sleep 1 || exit 1; done; }
await test -s "$APP_TMP/ray_current_cluster"
RAY_ADDRESS=$(<"$APP_TMP/ray_current_cluster")
export RAY_ADDRESS

if ((SLURM_JOB_NUM_NODES > 1)); then
    others=$((SLURM_JOB_NUM_NODES - 1))
    # shellcheck disable=SC2016 # expanded on each node
    srun --nodes "$others" --ntasks "$others" --cpus-per-task "$cpus" --exclude "$SLURMD_NODENAME" --export ALL \
        bash -c 'mkdir -p -m 700 "$APP_TMP" && [ ! -L "$APP_TMP" ] && [ -O "$APP_TMP" ] ||
                { echo "$APP_TMP on $SLURMD_NODENAME belongs to someone else." >&2; exit 1; }
            trap "rm -rf $APP_TMP" EXIT
            "$@"' - \
        ray start --address "$RAY_ADDRESS" "${options[@]}" &
    workers=$!
fi
all_have_joined() { (($(ray list nodes --filter state=ALIVE --format json 2>/dev/null | grep -o '"node_id"' | wc -l) >= SLURM_JOB_NUM_NODES)); }
await all_have_joined
app_is_ready

while sleep 60; do
    if ray list jobs --filter status=RUNNING --format json 2>/dev/null | grep -q '"status"'; then app_is_busy; fi
done &
wait "$head"
