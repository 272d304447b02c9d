# A Snakemake profile for Slurm. Set the partitions to your cluster's. A job gets its rule's threads as CPUs.
executor: slurm
jobs: 64
retries: 2
latency-wait: 60  # seconds for a shared file system to show a job's output
default-resources:
  slurm_partition: compute
  mem_mb: 4000
  runtime: 120
set-resources:
  prepare:
    mem_mb: 16000
  train:
    slurm_partition: gpu
    gpu: 4  # becomes --gpus, which alone could be spread over nodes
    nodes: 1
    tasks_per_gpu: 0  # one task, which starts a process per GPU
    mem_mb: 64000
    runtime: 2880
  predict:
    mem_mb: 8000
  score:
    mem_mb: 8000
