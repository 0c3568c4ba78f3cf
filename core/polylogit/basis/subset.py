"""A basis of some products of another's inputs."""

from collections.abc import Sequence
from dataclasses import replace

from polylogit.basis.basis import Basis
from polylogit.basis.polynomial import Polynomial
from polylogit.basis.terms import Terms


def of_products(basis: Basis, products: Sequence[tuple[int, ...]]) -> Basis:
    """Just these terms, in this order, and the inputs that they need. Those of one length expand together."""
    used = sorted({index for term in products for index in term})
    moved = {index: place for place, index in enumerate(used)}
    terms = Terms(Polynomial(0, (), 1), tuple(tuple(map(moved.__getitem__, term)) for term in products))
    return replace(basis, inputs=tuple(basis.inputs[index] for index in used), terms=terms)
