#!/bin/sh
# usage: sbatch parts.sbatch CHAIN INPUT OUTPUT
#
# Four tasks each read a quarter of INPUT, and write their range of OUTPUT. Both are on a shared file system.
# Each task uses its host's gpudspd, or else starts a private one on the GPUs that Slurm gave it.
#SBATCH --job-name=gpudsp
#SBATCH --ntasks=4
#SBATCH --gpus-per-task=1
#SBATCH --cpus-per-task=8

srun gpudsp run --part auto "$@"
