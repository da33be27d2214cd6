# shellcheck shell=bash
#APP title = My own service
#APP summary = A command that serves HTTP, such as a model server.
#APP takes_command = yes
#APP is_service = yes
#APP usage = echo "Authorization: Bearer $APP_SECRET" | curl -H @- ADDRESS/

export VLLM_API_KEY=$APP_SECRET
eval "$APP_COMMAND"
