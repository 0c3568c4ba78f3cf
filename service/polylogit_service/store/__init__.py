"""Where models, aliases and job records are kept: a folder, or a bucket that replicas share."""

from polylogit_service.store.aliases import check_alias
from polylogit_service.store.copying import Copied, copy_store
from polylogit_service.store.job_records import Failure, JobRecord, Status
from polylogit_service.store.model_file import StoredModel
from polylogit_service.store.models import Page, Unreadable
from polylogit_service.store.store import Store, open_store
from polylogit_service.store.threads import in_store_thread

__all__ = [
    "Copied",
    "Failure",
    "JobRecord",
    "Page",
    "Status",
    "Store",
    "StoredModel",
    "Unreadable",
    "check_alias",
    "copy_store",
    "in_store_thread",
    "open_store",
]
