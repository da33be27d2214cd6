# shellcheck shell=bash
#APP title = TensorBoard
#APP summary = The curves of the runs in its working directory.
#APP program = tensorboard
#APP missing = Run "pip install tensorboard" in an environment of yours, and choose that environment.
#APP pip = tensorboard
#APP opens_folder = yes
#APP needs_no_gpu = yes

# In /tmp it would tell every user of the node which folder it shows.
TMPDIR=$APP_TMP exec tensorboard --logdir . --host "$APP_HOST" --port "$PORT" --load_fast false
