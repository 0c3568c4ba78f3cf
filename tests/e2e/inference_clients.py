"""Calls a server with tritonclient or kserve at their defaults, and prints what they saw as JSON.

It runs in the environment that holds those clients: `python inference_clients.py CLIENT URL < CASES`.
"""

import asyncio
import json
import sys

import numpy as np

OUTPUTS = ("predict", "predict_proba")
DTYPES = {"FP32": np.float32, "FP64": np.float64, "INT64": np.int64, "BOOL": bool, "BYTES": object}


def tensors(make_input, inputs):
    for name, datatype, cells in inputs:
        array = np.array(cells, DTYPES[datatype])
        tensor = make_input(name, list(array.shape), datatype)
        tensor.set_data_from_numpy(array)
        yield tensor


def triton(url, model, inputs):
    from tritonclient import http

    with http.InferenceServerClient(url.removeprefix("http://")) as client:
        result = client.infer(model, list(tensors(http.InferInput, inputs)))
        seen = {name: result.as_numpy(name).tolist() for name in OUTPUTS}
        for algorithm in ("gzip", "deflate"):
            sent = list(tensors(http.InferInput, inputs))
            packed = client.infer(model, sent, request_compression_algorithm=algorithm)
            assert packed.as_numpy("predict_proba").tolist() == seen["predict_proba"]
        seen["health"] = [client.is_server_live(), client.is_server_ready(), client.is_model_ready(model)]
        seen["absent_is_ready"] = client.is_model_ready("absent")
        assert client.get_model_metadata(model)["name"] == model
        assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
        try:
            client.infer("absent", list(tensors(http.InferInput, inputs)))
        except http.InferenceServerException as error:
            seen["error"] = error.message()
    return seen


async def kserve(url, model, inputs):
    import httpx
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        request = InferRequest(model, list(tensors(InferInput, inputs)))
        result = await client.infer(url, request, model)
        seen = {name: result.get_output_by_name(name).as_numpy().tolist() for name in OUTPUTS}
        probes = [client.is_server_live(url), client.is_server_ready(url), client.is_model_ready(url, model)]
        seen["health"] = await asyncio.gather(*probes)
        seen["absent_is_ready"] = await client.is_model_ready(url, "absent")
        try:
            await client.infer(url, request, "absent")
        except httpx.HTTPStatusError as error:
            seen["error"] = str(error)
    return seen


if __name__ == "__main__":
    _, name, url = sys.argv
    cases = json.load(sys.stdin)
    seen = [
        triton(url, *case) if name == "tritonclient" else asyncio.run(kserve(url, *case)) for case in cases
    ]
    print(json.dumps(seen, default=bytes.decode))
