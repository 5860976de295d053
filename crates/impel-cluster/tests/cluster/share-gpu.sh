# Starts one rank of `mpirun`. NCCL takes it for a machine of its own on the loopback device, so ranks can share a GPU.
export NCCL_HOSTID="rank-$OMPI_COMM_WORLD_RANK" NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
exec "$@"
