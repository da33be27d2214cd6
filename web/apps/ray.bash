# shellcheck shell=bash disable=SC2154 # the portal and the supervisor set the app_ variables
# Ray inside a job: for the kinds with uses_ray, and for their workers.

# Ray would size itself by the whole node, and its fixed ports would clash with another user's.
app_size_ray() {
    local cpus=$SLURM_CPUS_PER_TASK
    local megabytes=${SLURM_MEM_PER_NODE:-$((cpus * ${SLURM_MEM_PER_CPU:-1000}))}
    app_ray_options=(--block --num-cpus "$cpus" --num-gpus "${SLURM_GPUS_ON_NODE:-0}" --memory $((megabytes * 600000))
        --object-store-memory $((megabytes * 300000)) --dashboard-agent-listen-port 0 --min-worker-port 0 --max-worker-port 0)
    [[ -z $APP_RAY_NODE_ADDRESS ]] || app_ray_options+=(--node-ip-address "$APP_RAY_NODE_ADDRESS")
}

# Every node keeps its files under the first one's path. Several jobs may share a node, so the last one removes them.
app_join_ray() {
    [[ -e $APP_TMP ]] || mkdir -m 700 "$APP_TMP"
    if [[ -L $APP_TMP || ! -O $APP_TMP ]]; then
        echo "$APP_TMP on $SLURMD_NODENAME belongs to someone else." >&2
        exit 1
    fi
    exec 8<"$APP_TMP" && flock -s 8 || exit
    trap 'flock -xn 8 && rm -rf "$APP_TMP"' EXIT
    app_size_ray
    ray start --address "$RAY_ADDRESS" "${app_ray_options[@]}" 8<&-
}

app_run_ray_worker() {
    export RAY_CLOUD_INSTANCE_ID=$SLURM_JOB_ID RAY_NODE_TYPE_NAME=worker
    app_join_ray
}

# Has Ray's own autoscaler send and cancel the workers' jobs.
app_prepare_ray_scaler() {
    local program
    for program in sbatch squeue scancel; do
        command -v "$program" >/dev/null && continue
        echo "Ray starts its workers with $program, which is not on PATH ($PATH)." >&2
        exit 1
    done
    mkdir "$APP_TMP/scaler" && printf %s "$app_ray_scaler" >"$APP_TMP/scaler/slurm_nodes.py" &&
        printf %s "$app_ray_worker" >"$APP_TMP/scaler/worker.sh" &&
        python3 -IS "$APP_TMP/scaler/slurm_nodes.py" >"$APP_TMP/scaler/cluster.yaml" || exit
    touch "$APP_TMP/scaler/log"
    tail -f "$APP_TMP/scaler/log" &
    app_ray_options+=(--autoscaling-config "$APP_TMP/scaler/cluster.yaml")
    export RAY_enable_autoscaler_v2=1 RAY_CLOUD_INSTANCE_ID=head RAY_NODE_TYPE_NAME=head
    export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}$APP_TMP/scaler
    # A worker keeps its place in the queue for as long as it is needed, and no longer.
    export RAY_AUTOSCALER_RECONCILE_ALLOCATE_STATUS_TIMEOUT_S=31536000 RAY_AUTOSCALER_PENDING_NODE_IDLE_TIMEOUT_S=60
}

app_await_ray() {
    until "$@"; do
        kill -0 "$app_ray_head" && kill -0 "$app_ray_others" && sleep 1 || exit 1
    done
}

app_ray_nodes_have_joined() {
    (($(ray list nodes --filter state=ALIVE --format json 2>/dev/null | grep -o '"node_id"' | wc -l) >= SLURM_JOB_NUM_NODES))
}

# app_start_ray HOST PORT: starts Ray on the job's nodes, with its dashboard there, and returns once they have joined.
app_start_ray() {
    local version client_port others=$((SLURM_JOB_NUM_NODES - 1))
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
    # Where all nodes are one host, they meet on loopback. Ray would replace 127.0.0.1 with the host's own address.
    export APP_RAY_NODE_ADDRESS=
    [[ $app_address != 127.* ]] || APP_RAY_NODE_ADDRESS=127.0.0.2
    exec 8<"$APP_TMP" && flock -s 8 || exit

    app_size_ray
    [[ -z $APP_WORKERS ]] || app_prepare_ray_scaler
    client_port=$(app_spare_port) || exit
    ray start --head --port 0 --ray-client-server-port "$client_port" --temp-dir "$APP_TMP" --disable-usage-stats \
        --include-dashboard true --dashboard-host "$1" --dashboard-port "$2" "${app_ray_options[@]}" &
    app_ray_head=$! app_ray_others=$!
    app_await_ray test -s "$APP_TMP/ray_current_cluster"
    RAY_ADDRESS=$(<"$APP_TMP/ray_current_cluster")
    export RAY_ADDRESS

    if ((others)); then
        srun --nodes "$others" --ntasks "$others" --cpus-per-task "$SLURM_CPUS_PER_TASK" --exclude "$SLURMD_NODENAME" --export ALL \
            bash -c "$(declare -f app_size_ray app_join_ray); app_join_ray" &
        app_ray_others=$!
    fi
    app_await_ray app_ray_nodes_have_joined
}
