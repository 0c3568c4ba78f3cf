"""Which columns are taken for identifiers, by their names, their look and their rows."""

import numpy as np
import pandas as pd
import pytest

import polylogit

CUSTOMER = np.arange(60).repeat(5)


def fit(**columns):
    """Sixty customers, each with a coin's label, and a column that says nothing of them."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"x": random.normal(size=300), "y": random.integers(2, size=60)[CUSTOMER], **columns})
    return polylogit.fit(rows, target="y", degree=1, C=1)


def shuffled(values):
    return np.random.default_rng(1).permutation(np.resize(values, 300))


@pytest.mark.parametrize(
    "name", ["MRN", "acct", "USUBJID", "patid", "user_uid", "patient_identifier", "order_no"]
)
def test_whole_numbers_under_the_name_of_an_identifier(name):
    assert fit(**{name: CUSTOMER + 1000}).options["group"] == name


@pytest.mark.parametrize("spelling", ["+44 20 7946 {:04}", "(415) 555-{:04}", "{:015x}f"])
def test_personal_values_under_any_name(spelling):
    assert fit(q=shuffled([spelling.format(each) for each in range(60)])).options["group"] == "q"


def test_serial_numbers_are_known_by_rows_that_share_their_label():
    serials = np.array([f"K{each:05}" for each in CUSTOMER])
    assert fit(q=serials).options["group"] == "q"
    assert fit(q=serials, y=(CUSTOMER % 2 == 0) ^ (np.arange(300) % 11 == 0)).options["group"] == "q"
    assert "group" not in fit(q=shuffled(serials)).options


@pytest.mark.parametrize("name", ["card_name", "device_name", "subject_name", "loan_code", "policy_name"])
def test_a_few_named_kinds_are_a_category(name):
    assert name in [feature.name for feature in fit(**{name: shuffled(list("abcdef"))}).features]


def test_the_number_of_a_session_counts_and_leaves_the_patient_as_the_group():
    model = fit(patient_id=CUSTOMER, session_no=np.resize([1, 2, 3, 4, 5], 300))
    assert model.options["group"] == "patient_id"
    assert "session_no" in [feature.name for feature in model.features]


def test_a_place_that_determines_other_columns_is_no_identifier():
    city = shuffled(np.arange(40))
    assert "group" not in fit(city=[f"c{each}" for each in city], north=city % 7, east=city % 5).options


@pytest.mark.parametrize("name", ["MaxBid", "financial_aid", "opioid"])
def test_amounts_whose_names_end_in_id(name):
    assert name in [feature.name for feature in fit(**{name: shuffled(np.arange(300) * 7)}).features]


@pytest.mark.parametrize("name", ["ssn", "MRN", "account_number", "phone"])
def test_personal_numbers_that_never_repeat_are_dropped_too(name):
    assert name in [
        column.name for column in fit(**{name: shuffled(np.arange(300) * 991 + 123450000)}).dropped
    ]
