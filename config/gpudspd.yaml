# gpudspd's configuration, with every key at its default. Install it as /etc/gpudsp/gpudspd.yaml.
# `gpudspd --check` reads it, and SIGHUP applies it. Keys marked (restart) need more than that.

# Where clients connect (restart). Under systemd, gpudspd.socket decides instead.
socket: /run/gpudsp/gpudsp.sock
socket_mode: "0660"
socket_group:            # the daemon's own

# A worker for every GPU that can be opened, or for every core if there is none (restart). This also cuts
# the workspace to what the GPUs have free.
# Or a list such as [cuda:0, cuda:GPU-<uuid>, cpu], in which a repeat is another worker.
devices: auto

# The input or output that one shard aims for. A chain with long history or several inputs takes
# up to four times as much, one with a long sum up to eight, and an array on a GPU sixteen.
# It never changes the result.
shard_size: 16MiB

# Sets of device memory that shards move through, 1 to 4 (restart). 1 turns the overlap of copies and
# kernels off.
buffers: 2

# Device memory for each worker (restart). No array of a shard can be larger than
# workspace / (2 * buffers + 3), or than 1 GiB.
workspace: 2GiB

# A worker that finishes no shard for this long, beyond what its shards should take, is replaced.
shard_timeout: 10s

# How long running jobs get to finish after SIGTERM.
drain_timeout: 20s

# What clients may hold, in all and for each user. Memory is a size, or a share of the host's.
limits:
  clients: 4096
  buffers: 16384
  shared_memory: 75%
  jobs: 262144
  plans: 8192
  plan_memory: 4GiB
  sources: 256
  listeners: 8192        # and the switches that they have set ahead
  per_user:
    clients: 2048
    buffers: 8192
    shared_memory: 50%
    jobs: 131072
    plans: 4096
    plan_memory: 2GiB
    sources: 64
    listeners: 4096

# Who may do what with live sources: all, none, or a list of users and groups such as [alice, 1001, group:radio].
# An owner may always listen to their own source, and nobody else unless it is shared.
sources:
  publish: all
  share: all
  listen: all            # to another user's shared source

log:
  to: syslog             # or stderr
  level: info            # error, warning, notice, info or debug

# Chains that clients can ask for by name. Every worker has them loaded before it is ready.
# Each needs `chain` and `format`, and may give `rate`, `center`, `channels` and `out_format`.
chains:
#  wbfm:
#    chain: "decimate factor=10 | fm_demod deviation=75k | resample rate=48k cutoff=16.5k width=3k"
#    format: cu8
#    rate: 2.4M
#    out_format: ri16
#  survey: {chain: "psd size=1024 average=1000 op=max | db", format: ci16, rate: 20M}
