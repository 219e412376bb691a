#!/bin/sh
#SBATCH --job-name=weft
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=00:10:00

# Usage: sbatch slurm.sh PROGRAM [ARG...]
# PROGRAM must be at the same path on every node. Options given to sbatch, such
# as --nodes=16, replace those above.
set -eu
: "${1:?usage: sbatch slurm.sh PROGRAM [ARG...]}"

# With pmi2 the ranks need no settings. The second option ends the step when a
# rank fails, whatever the site's default.
exec srun --mpi=pmi2 --kill-on-bad-exit=1 "$@"
