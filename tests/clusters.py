"""A real Dask cluster of one-thread worker processes that listens on loopback alone."""

from contextlib import contextmanager

from distributed import Client, LocalCluster


@contextmanager
def local_cluster(n_workers, env=None):
    """Gives a client of the cluster, whose address is `client.scheduler.address`."""
    with (
        LocalCluster(
            n_workers=n_workers,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address="127.0.0.1:0",
            env=env,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client
