# A job array on Slurm. Set the rest as hydra.launcher.partition=..., gpus_per_node=1, account=...
defaults: [submitit_slurm]
name: tachisto
timeout_min: 240
cpus_per_task: 2
mem_gb: 8
# A job that is pre-empted, or out of time, is queued again and goes on from its last epoch.
max_num_timeout: 10
