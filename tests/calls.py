"""Short ways to call the service and check its replies, and small tables to send."""

import numpy as np

CSV = {"Content-Type": "text/csv"}


def circle(n_rows=200, seed=666):
    X = np.random.RandomState(seed).normal(0, 1, (n_rows, 2))
    return {"X": X.tolist(), "y": ((X**2).sum(axis=1) < 1.5).astype(int).tolist()}


def column(values):
    return [[value] for value in values]


def as_csv(rows, header="a,b,label"):
    lines = [",".join(map(str, [*row, label])) for row, label in zip(rows["X"], rows["y"], strict=True)]
    return "\n".join([header, *lines, ""]).encode()


def endless_fit():
    """A training that runs until something stops it."""
    return {
        **circle(),
        "degree": 1,
        "C": 1,
        "solver": "gradient_descent",
        "learning_rate": 1e-9,
        "tol": 0,
        "max_iter": 10**9,
    }


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, code, status=422):
    """Checks the problem's form, and returns its sentence."""
    problem = ok(response, status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert problem["status"] == status
    assert problem["code"] == code, problem
    return problem["detail"]


def train(client, **body):
    return ok(client.post("/train", json=body), 201)


def upload(client, route, path, **fields):
    return client.post(route, files={"file": path.read_bytes()}, data=fields)


def send(client, route, content, **fields):
    return client.post(route, files={"file": content}, data=fields)


def fit_file(client, content, **fields):
    """A quick model of a file whose labels are in the column y."""
    return ok(send(client, "/train", content, **{"target": "y", "degree": 1, "C": 1} | fields), 201)


def ask(client, route, model, **body):
    return ok(client.post(route, json={"model_id": model["model_id"], **body}))


def warnings(reply):
    return {warning["code"]: warning["message"] for warning in reply["warnings"]}
