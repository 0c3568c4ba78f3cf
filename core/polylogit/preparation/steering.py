"""Checking `terms`, `reference` and `monotone` against the columns, before anything is fitted."""

from dataclasses import replace

from polylogit.basis.monotone import directions, monotone_features, term_signs
from polylogit.basis.polynomial_basis import Form, polynomial_basis
from polylogit.basis.reference import given_references
from polylogit.errors import InvalidInput
from polylogit.features.naming import find_features
from polylogit.features.term_spelling import columns_in
from polylogit.options import Options
from polylogit.preparation.pipeline import Prepared
from polylogit.transforms.indicator import IsLevel


def steered(options: Options, prepared: Prepared) -> Options:
    """The options, with those that `terms` settles filled in."""
    features, dropped = prepared.features, prepared.dropped
    if options.monotone and len(prepared.classes) != 2:
        raise InvalidInput(
            "invalid_option",
            f"monotone needs two classes, and there are {len(prepared.classes):,}; leave it out.",
        )
    monotone_features(features, options, dropped)
    given_references(features, options, dropped)
    if not options.terms:
        return options
    columns = prepared.layout.columns
    find_features(
        features, [columns[place] for place in columns_in(options.terms, columns)], "terms", (), dropped
    )
    basis = polynomial_basis(features, Form(1, options.scaling or "standard", False), options)
    term_signs(basis, directions(features, options, prepared.rule))
    products = (term for term in basis.terms.products if len(term) > 1)
    has_level_products = any(isinstance(basis.inputs[index], IsLevel) for term in products for index in term)
    degree = basis.terms.degree
    for name, implied in (("degree", degree), ("category_products", has_level_products)):
        if getattr(options, name) not in ("auto", None, implied):
            raise InvalidInput(
                "invalid_option", f"terms settles {name}, as {str(implied).lower()}; leave {name} out."
            )
    return replace(options, degree=degree, category_products=has_level_products or None)
