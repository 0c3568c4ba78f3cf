"""`polylogit export`"""

from polylogit_service.cli.flags import ModelName, Output, StoreFlag, UrlFlag
from polylogit_service.cli.targets import open_service


def export(model: ModelName, output: Output, store: StoreFlag = None, url: UrlFlag = None) -> None:
    with open_service(store, url) as service:
        output.write_bytes(service.export(model))
