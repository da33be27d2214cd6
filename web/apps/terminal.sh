# shellcheck shell=bash
#APP title = Terminal
#APP summary = A shell on a compute node, with the GPUs that you ask for.
#APP is_terminal = yes
#APP opens_folder = yes

# The job only holds the node. The shell is a step in it.
exec sleep infinity
