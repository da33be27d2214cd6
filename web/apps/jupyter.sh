# shellcheck shell=bash
#APP title = JupyterLab
#APP summary = Notebooks and terminals on a compute node.
#APP program = jupyter-lab
#APP missing = Run "pip install jupyterlab" in an environment of yours, and choose that environment.
#APP pip = jupyterlab
#APP checks_secret = yes

# Kernels talk through sockets in a private folder: over TCP, anyone on the node could read their output.
export JUPYTER_TOKEN=$APP_SECRET JUPYTER_RUNTIME_DIR=$APP_TMP
exec jupyter-lab --no-browser --ip="$APP_HOST" --port="$PORT" --ServerApp.port_retries=0 \
    --ServerApp.allow_remote_access=True --ServerApp.trust_xheaders=True --KernelManager.transport=ipc
