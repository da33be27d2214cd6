# shellcheck shell=bash disable=SC2034 # used by the scripts that source this
here=/opt/gatehouse/sandbox
portal_port='' ssh_port='' first_port=''
# shellcheck source=/dev/null
source /sandbox/ports
database_port=$first_port dbd_port=$((first_port + 1)) controller_port=$((first_port + 2))
rest_port=$((first_port + 20)) smtp_port=$((first_port + 25)) slack_port=$((first_port + 26))
ldap_port=$((first_port + 27)) ldaps_port=$((first_port + 28)) prometheus_port=$((first_port + 29))

file_server_port=$((first_port + 23))

# Only the university has it.
[[ ! -d /opt/slurm/bin ]] || export PATH=/opt/slurm/bin:$PATH SLURM_CONF=/opt/slurm/etc/slurm.conf

# Waits up to a minute for a command to succeed.
await() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || {
            echo "timed out waiting for: $*" >&2
            return 1
        }
        sleep 0.05
    done
}

is_listening() { [[ -n $(ss -Htln "sport = :$1") ]]; }
