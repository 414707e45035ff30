#!/usr/bin/env bash
# Runs a command beside a one-node SLURM that lives in FOLDER. Call it as root, in namespaces of its own:
#   unshare --net --pid --fork --mount-proc one_node_slurm.sh FOLDER COMMAND...
set -euo pipefail
folder=$1
shift
host=$(hostname -s)

ip link set lo up
ip address add 127.0.0.2/8 dev lo  # with one address, SLURM cannot resolve 127.0.0.1

mkdir -p "$folder"/{state,spool}
touch "$folder/plugstack.conf"
export SLURM_CONF=$folder/slurm.conf
cat > "$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$folder/munge.socket,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
JobAcctGatherType=jobacct_gather/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MailProg=/bin/true
PlugStackConfig=$folder/plugstack.conf
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=$host Default=YES
CONF

(umask 077 && head -c 128 /dev/urandom > "$folder/munge.key")
munged --foreground --force --key-file "$folder/munge.key" --socket "$folder/munge.socket" \
    --pid-file "$folder/munge.pid" --seed-file "$folder/munge.seed" > "$folder/munged.log" 2>&1 &
sleep 1
slurmctld -D -c > "$folder/slurmctld.log" 2>&1 &
sleep 2
slurmd -D > "$folder/slurmd.log" 2>&1 &
sleep 2
"$@"
