#!/usr/bin/env bash
# Starts a Slurm of one node on localhost, runs the smoke cases in shards under srun and job arrays,
# checks that each set merges to what one run gives, and stops Slurm again. Needs root and a build.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# shellcheck source=tools/setup/packages.sh
source "$root/tools/setup/packages.sh"

if ((EUID != 0)); then
  echo "error: slurmd needs root" >&2
  exit 2
fi
ensure_packages slurmctld slurmd slurm-client munge

readonly port=${OPTEST_SLURM_PORT:-26817}
work=$(mktemp -d)
daemons=()
stop() {
  if (($? != 0)); then tail -n 20 "$work"/*.log >&2; fi
  if ((${#daemons[@]} > 0)); then kill "${daemons[@]}" 2>/dev/null || true; fi
  wait
  rm -rf "$work"
}
trap stop EXIT

eventually() {
  for _ in {1..300}; do
    if "$@"; then return; fi
    sleep 0.2
  done
  echo "error: gave up waiting for: $*" >&2
  return 1
}

node_is_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null) == idle ]]; }

start_slurm() {
  chmod 755 "$work"
  mungekey --create --keyfile="$work/munge.key"
  munged --foreground --key-file="$work/munge.key" --socket="$work/munge.socket" \
    --pid-file="$work/munged.pid" --seed-file="$work/munged.seed" &>"$work/munged.log" &
  daemons+=($!)
  eventually test -S "$work/munge.socket"

  export SLURM_CONF=$work/slurm.conf
  cat >"$SLURM_CONF" <<END
ClusterName=optest
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$work/munge.socket
SlurmUser=root
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/pgid
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=localhost Default=YES State=UP
END
  mkdir "$work/state" "$work/spool"
  slurmctld -D &>"$work/slurmctld.log" &
  daemons+=($!)
  slurmd -D -N localhost &>"$work/slurmd.log" &
  daemons+=($!)
  eventually node_is_idle
}

readonly program=$root/build/bin/run-op-test
readonly shard=("$program" "$root/cases/smoke" --quiet --shard auto --report run.pb)

# check TITLE SHARDS COMMAND...
check() {
  local title=$1 count=$2
  shift 2
  cd "$(mktemp -d "$work/run.XXXX")"
  "$@" >/dev/null
  "$program" merge run.shard-*-of-"$count".pb --report run.pb >/dev/null
  "$program" report run.pb --csv run.csv
  cmp run.csv "$work/whole.csv"
  echo "ok: $title, in $count shards"
}

start_slurm
"$program" "$root/cases/smoke" --quiet --report "$work/whole.pb"
"$program" report "$work/whole.pb" --csv "$work/whole.csv"
command=$(printf '%q ' "${shard[@]}")
check "srun" 3 srun --ntasks=3 "${shard[@]}"
check "a job array" 4 sbatch --wait --array=0-3 --wrap="$command"
check "a job array with a step" 3 sbatch --wait --array=1-7:3 --wrap="$command"
check "srun in a job array" 4 sbatch --wait --array=1-2 --ntasks=2 --wrap="srun $command"
check "srun on part of its job" 2 sbatch --wait --ntasks=4 --wrap="srun --ntasks=2 $command"
check "a batch script without srun" 1 sbatch --wait --ntasks=4 --wrap="$command"
if command -v mpirun >/dev/null; then
  check "mpirun in a batch script" 3 \
    sbatch --wait --ntasks=3 --wrap="mpirun --allow-run-as-root --bind-to none $command"
fi
echo "all passed, under $(sinfo --version)"
