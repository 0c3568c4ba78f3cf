"""Installs the project as users do, and uses each of its parts away from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import numpy as np
import onnxruntime
import pytest

from tests.release.services import answering
from tests.servers import free_port

ROOT = Path(__file__).parents[2]
CIRCLE = ROOT / "examples/circle.csv"
USE_CLIENT = """
import sys, polylogit
from polylogit_service.client import Client

assert polylogit.__file__.startswith(sys.prefix)
print(Client(sys.argv[1]).predict("circle", [[0, 0], [2, 2]]).predictions)
"""

TAKE_ANYWHERE = """
import sys, duckdb, polylogit
from polylogit_service.client import Client

client = Client(sys.argv[1])
client.download("circle").save("circle.joblib")
model = polylogit.load("circle.joblib")
twin = client.upload(model).model_id
duckdb.sql("CREATE TABLE data AS FROM (VALUES (0, 0), (2, 2)) AS points(x, y)")
print(duckdb.sql(f"SELECT prediction FROM ({model.export('sql')})").fetchall())
print(client.score(twin, sys.argv[2], against="circle").comparison.log_loss_difference)
print(client.drift(twin, sys.argv[2]).drifted)
"""
USE_ESTIMATOR = """
from polylogit.sklearn import PolyLogitClassifier

print(PolyLogitClassifier(degree=1, C=1).fit([[0], [1], [4], [5]], list("aabb")).predict([[0], [5]]))
"""


def wheel(folder):
    """Built from the source distribution, which is thereby checked too."""
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return next(folder.glob("*.whl")).as_uri()


def git(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git])
def test_an_installed_copy_does_everything(source, tmp_path):
    def run(program, *arguments):
        return subprocess.check_output([tmp_path / "venv/bin" / program, *arguments], cwd=tmp_path, text=True)

    def install(requirement):
        run("pip", "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)

    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    install(source(tmp_path))
    run("polylogit", "train", CIRCLE, "--target", "inside", "--alias", "circle")

    port = str(free_port())
    serve = [tmp_path / "venv/bin/polylogit", "serve", "--port", port]
    with answering(serve, port, cwd=tmp_path) as (_, url):
        assert run("python", "-c", USE_CLIENT, url) == "[1, 0]\n"
        assert run("python", "-c", TAKE_ANYWHERE, url, CIRCLE) == "[(1,), (0,)]\n0.0\nFalse\n"
        run("polylogit", "train", CIRCLE, "--target", "inside", "--url", url)
        run("polylogit", "boundary", "circle", "-o", "circle.png", "--url", url)
        assert (tmp_path / "circle.png").read_bytes().startswith(b"\x89PNG")
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
            assert client.get("/v2/models/circle/ready").json()["ready"]
            assert re.search(r"<script[^>]+web/", client.get("/").text)
            web = ROOT / "service/polylogit_service/web"
            for file in [*web.glob("**/*.js"), *web.glob("**/*.css")]:
                assert client.get(f"/web/{file.relative_to(web)}").content == file.read_bytes()
            assert 'pip install ".[onnx]"' in client.get("/models/circle/export").json()["detail"]

    install("polylogit[onnx,sklearn]")  # adds the extras to the copy that is installed
    assert run("python", "-c", USE_ESTIMATOR) == "['a' 'b']\n"
    run("polylogit", "export", "circle", "-o", "circle.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "circle.onnx")
    (labels,) = session.run(["predict"], {"x": np.array([0.0, 2.0]), "y": np.array([0.0, 2.0])})
    assert labels.tolist() == [1, 0]
