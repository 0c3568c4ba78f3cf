"""`polylogit copy`"""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from polylogit.errors import DamagedModel, listing
from polylogit_service.cli import terminal
from polylogit_service.cli.flags import AsJson
from polylogit_service.store import copy_store, open_store


def copy(
    source: Annotated[str, Argument(help="A folder or s3://bucket/prefix.")],
    destination: Annotated[str, Argument(help="The same. Nothing in it is deleted.")],
    model: Annotated[
        list[str] | None, Option(help="Copy only this model, by ID or alias. Repeat it for several.")
    ] = None,
    move_aliases: Annotated[
        bool, Option("--move-aliases", help="Repoint aliases that name another model in DESTINATION.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    with terminal.spinner():
        origin = open_store(source, create=False)
        origin.ping()  # before the destination's folder is made
        copied = copy_store(origin, open_store(destination), model or (), move_aliases=move_aliases)
    if as_json:
        terminal.print_json(asdict(copied))
    else:
        print(
            f"{copied.models} models copied, {copied.already_there} already there, {copied.aliases} aliases."
        )
        for name in copied.aliases_moved:
            print(f"Moved the alias {name}.")
        terminal.warn(
            f"The alias {name} names another model in the destination and was left as it is; "
            "--move-aliases repoints it."
            for name in copied.aliases_left
        )
    if copied.damaged:
        raise DamagedModel("damaged_model", f"Damaged models were not copied: {listing(copied.damaged)}.")
