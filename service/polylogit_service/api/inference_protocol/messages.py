"""The messages of the Open Inference Protocol, with its binary tensor extension."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import ConfigDict, Field

from polylogit_service.schemas.base import ReplySchema, RequestSchema
from polylogit_service.schemas.prediction import Decision

Datatype: TypeAlias = Literal[
    "BOOL", "BYTES", "FP16", "FP32", "FP64",
    "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64",
]  # fmt: skip
OutputName: TypeAlias = Literal["predict", "predict_proba"]


class Message(RequestSchema):
    """The protocol lets clients add fields and parameters of their own, and they do."""

    model_config = ConfigDict(extra="ignore")


class InputParameters(Message):
    binary_data_size: int | None = Field(None, ge=0, description="The tensor's bytes after the JSON.")


class InputTensor(Message):
    name: str
    shape: list[Annotated[int, Field(ge=1, lt=2**63)]] = Field(min_length=1, max_length=2, fail_fast=True)
    datatype: Datatype
    data: list[Any] | None = Field(None, description="The cells, flat in row order or as rows.")
    parameters: InputParameters | None = None


class OutputParameters(Message):
    binary_data: bool | None = Field(None, description="Overrides `binary_data_output`.")


class RequestedOutput(Message):
    name: OutputName
    parameters: OutputParameters | None = None


class InferenceParameters(Decision, Message):
    model_config = Message.model_config

    binary_data_output: bool = Field(False, description="Send the outputs as bytes after the JSON.")


class InferenceRequest(Message):
    id: str | None = None
    inputs: list[InputTensor] = Field(
        min_length=1,
        fail_fast=True,
        description="One [rows, features] tensor, or one for each column by name.",
    )
    outputs: list[RequestedOutput] | None = Field(None, max_length=2, fail_fast=True)
    parameters: InferenceParameters | None = None


class TensorMetadata(ReplySchema):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    data: list[bool | int | float | str] | None = None
    parameters: dict[str, int] | None = None


class InferenceResponse(ReplySchema):
    model_name: str
    id: str | None = None
    outputs: list[OutputTensor]
    parameters: dict[str, str]
    """`model_id`, then `classes` and `warnings` as JSON text: the protocol's parameters are scalars."""


class ModelMetadata(ReplySchema):
    name: str
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]
    parameters: dict[str, str]
    """`model_id`, and `classes` as JSON text."""


class ModelReadiness(ReplySchema):
    name: str
    ready: bool


class ServerMetadata(ReplySchema):
    name: str
    version: str
    extensions: list[str]


class ServerHealth(ReplySchema):
    """The specification reads `live` from both probes, and kserve's client reads `ready`."""

    live: bool = True
    ready: bool = True
