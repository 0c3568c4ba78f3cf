"""Training apart from serving: a pool of processes that can be killed, and the life of a job in it."""

from polylogit_service.jobs.pool import Pool, Work
from polylogit_service.jobs.runner import Jobs
from polylogit_service.jobs.spool import Spool

__all__ = ["Jobs", "Pool", "Spool", "Work"]
