# shellcheck shell=bash disable=SC2154 # ray.bash sets app_ray_head
#APP title = Ray cluster
#APP summary = Ray and its dashboard, on fixed nodes or growing with demand.
#APP program = ray
#APP missing = Run "pip install 'ray[default]'" in an environment of yours, and choose that environment.
#APP pip = ray[default]
#APP checks_secret = yes
#APP takes_nodes = yes
#APP uses_ray = yes
#APP says_ready = yes
#APP busy_percent = 80
#APP usage = RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$APP_SECRET ray job submit --address ADDRESS --working-dir . -- python main.py

app_start_ray "$APP_HOST" "$PORT"
app_is_ready

while sleep 60; do
    if ray list jobs --filter status=RUNNING --format json 2>/dev/null | grep -q '"status"'; then app_is_busy; fi
done &
wait "$app_ray_head"
