"""Where models, aliases and job records are kept: a folder, or a bucket that replicas share."""

from polylogit_service.store.aliases import check_alias
from polylogit_service.store.copying import Copied, copy_store
from polylogit_service.store.job_records import JobError, JobRecord, JobStatus
from polylogit_service.store.off_loop import in_store_thread
from polylogit_service.store.store import Store, open_store
from polylogit_service.store.stored_models import ModelListing, StoredModel, Unreadable

__all__ = [
    "Copied",
    "JobError",
    "JobRecord",
    "JobStatus",
    "ModelListing",
    "Store",
    "StoredModel",
    "Unreadable",
    "check_alias",
    "copy_store",
    "in_store_thread",
    "open_store",
]
