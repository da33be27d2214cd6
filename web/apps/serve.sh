# shellcheck shell=bash disable=SC2154 # ray.bash sets app_ray_head
#APP title = Ray Serve
#APP summary = A model server on Ray, which can grow with its load.
#APP program = serve
#APP missing = Run "pip install 'ray[serve]'" in an environment of yours, and choose that environment.
#APP pip = ray[serve]
#APP takes_command = yes
#APP uses_ray = yes
#APP is_service = yes
#APP says_ready = yes
#APP busy_percent = 80
#APP usage = echo "Authorization: Bearer $APP_SECRET" | curl -H @- ADDRESS/

# Serve's proxy answers whoever connects, so there is only the one that the guard covers.
dashboard_port=$(app_first=61000 app_last=65535 app_spare_port) || exit
app_start_ray "$APP_HOST" "$dashboard_port"
export RAY_DASHBOARD_ADDRESS=http://$APP_HOST:$dashboard_port
serve start --http-host "$APP_HOST" --http-port "$PORT" --proxy-location HeadOnly || exit

# Prints the states of its applications, each once.
states() {
    python3 -IS - <<'END'
import json, os, urllib.request
url, secret = os.environ["RAY_DASHBOARD_ADDRESS"] + "/api/serve/applications/", os.environ["APP_SECRET"]
request = urllib.request.Request(url, headers={"Authorization": "Bearer " + secret})
reply = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30)
print(*{each["status"] for each in json.load(reply)["applications"].values()})
END
}

is_deployed() {
    local has_ended=
    kill -0 "$command" 2>/dev/null || { wait "$command" || exit; has_ended=yes; }
    case $(states 2>/dev/null || echo unknown) in
    RUNNING) return ;;
    *DEPLOY_FAILED*) serve status; exit 1 ;;
    '') [[ -z $has_ended ]] || { echo "The command has ended, and has deployed no application." >&2; exit 1; } ;;
    esac
    return 1
}

eval "$APP_COMMAND" &
command=$!
app_await_ray is_deployed
app_is_ready
wait "$command" && wait "$app_ray_head"
