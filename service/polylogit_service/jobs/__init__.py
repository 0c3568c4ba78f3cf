"""Work apart from the event loop: pools of processes that can be killed, and the life of a job in one."""

from polylogit_service.jobs.memory import guard_memory
from polylogit_service.jobs.pool import Pool, Work, serving_pool, training_pool
from polylogit_service.jobs.runner import Jobs
from polylogit_service.jobs.spool import Spool

__all__ = ["Jobs", "Pool", "Spool", "Work", "guard_memory", "serving_pool", "training_pool"]
