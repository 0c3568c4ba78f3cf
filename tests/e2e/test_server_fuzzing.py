"""Generated requests for every operation of the OpenAPI document."""

import subprocess
import sys
from pathlib import Path

from polylogit_service.api.examples import ALIAS, LABELLED
from tests.calls import ok, train
from tests.servers import Server

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"

# Most requests get a real model, or they would all stop at 404. Its alias is never the one deleted.
CONFIG = f"""
[dictionaries.models]
values = ["{ALIAS}"]

[parameters]
"path.model_id" = {{ dictionary = "models", probability = 0.8 }}
"query.model_id" = {{ dictionary = "models", probability = 0.8 }}
"body.model_id" = {{ dictionary = "models", probability = 0.8 }}

[[operations]]
include-name = "DELETE /aliases/{{name}}"
parameters = {{ name = "spare" }}
"""


def test_no_request_gets_a_server_error_or_a_reply_outside_its_schema(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Server(tmp_path) as server:
        model = train(server.client, **LABELLED)
        ok(server.client.put(f"/aliases/{ALIAS}", json={"model_id": model["model_id"]}))
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
        options = ["--checks", CHECKS, "--seed", "1", "--max-examples", "15", "--phases", "examples,fuzzing"]
        result = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        ok(server.client.get(f"/models/{ALIAS}"))
    assert "ERROR" not in server.log.read_text()
