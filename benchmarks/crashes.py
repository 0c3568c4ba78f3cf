"""Kill a server again and again while it trains, and count the acknowledged models that suffer.

python -m benchmarks.crashes [--rounds 100]
"""

import argparse
import random
import signal
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np

import polylogit
from tests.servers import Server, wait_until

CLIENTS = 4
OPTIONS = {"degree": 2, "C": 1}
PROBE = [[0.5, -1.0], [1.5, 0.25]]


def table(seed):
    """Each seed gives another model, so a file under the wrong ID would show."""
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(60, 2))
    return X.tolist(), (X[:, 0] * X[:, 1] + generator.normal(size=60) > 0).tolist()


def train_until_killed(url, seed, acknowledged):
    seeds = random.Random(seed)
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as client, suppress(httpx.TransportError):
        while True:
            X, y = table(seed := seeds.getrandbits(64))
            reply = client.post("/train", json={"X": X, "y": y, **OPTIONS}).raise_for_status()
            acknowledged[reply.json()["model_id"]] = seed


def crash(server, chance):
    """Kill -9 at a random moment of concurrent training. Returns the seed of each acknowledged model."""
    acknowledged = {}
    with ThreadPoolExecutor(CLIENTS) as threads:
        clients = [
            threads.submit(train_until_killed, server.url, chance.getrandbits(64), acknowledged)
            for _ in range(CLIENTS)
        ]
        try:
            wait_until(lambda: len(acknowledged) >= CLIENTS or any(client.done() for client in clients))
            time.sleep(chance.uniform(0, 0.2))
        finally:
            server.stop(signal.SIGKILL)
    for client in clients:
        client.result()
    return acknowledged


def is_intact(client, model_id, seed):
    reply = client.post("/predict_proba", json={"model_id": model_id, "X": PROBE})
    expected = polylogit.fit(*table(seed), **OPTIONS).predict_proba(PROBE)
    return reply.is_success and np.allclose(reply.json()["probabilities"], expected, rtol=0, atol=1e-9)


def run(folder, rounds):
    chance, acknowledged = random.Random(0), {}
    with Server(folder, training_processes=2) as server:
        for _ in range(rounds):
            acknowledged |= crash(server, chance)
            server.start()
        stored = [path.stem for path in (server.store / "models").iterdir()]
        return {
            "acknowledged": len(acknowledged),
            "lost or changed": sum(not is_intact(server.client, *model) for model in acknowledged.items()),
            "damaged files": sum(not server.client.get(f"/models/{name}").is_success for name in stored),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    rounds = parser.parse_args().rounds
    with tempfile.TemporaryDirectory() as folder:
        counts = run(folder, rounds)
    print(f"{rounds} rounds of kill -9: " + ", ".join(f"{n:,} {what}" for what, n in counts.items()))
    sys.exit(bool(counts["lost or changed"] or counts["damaged files"]))


if __name__ == "__main__":
    main()
