#!/usr/bin/env bash
# Trains on two machines of four GPUs, and requeues itself until the run has finished:
#
#   sbatch train.sbatch --config study.yaml --exp_name study
#
# The arguments go to train. Change the lines below to suit your cluster.
#SBATCH --job-name=voxwarp
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=32
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append

voxwarp=${VOXWARP:-voxwarp}
stopped_by_warning=$((128 + $(kill -l USR1)))

# One process for each machine, which uses all the GPUs that it was given.
srun --mpi=pmix --cpus-per-task="$SLURM_CPUS_PER_TASK" "$voxwarp" train --resume "$@" &
step=$!

# Slurm warns this script alone, five minutes before the time is up. srun passes the signal on, and
# voxwarp saves after the step that it is in.
trap 'warned=1; kill -USR1 "$step"' USR1

# A signal cuts a wait short.
warned=1
while ((warned)); do
  warned=0
  wait "$step"
  status=$?
done

if ((status == stopped_by_warning)); then
  scontrol requeue "$SLURM_JOB_ID"
else
  exit "$status"
fi
