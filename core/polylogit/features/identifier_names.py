"""What a column's name says about whether its values identify someone."""

import re
from enum import Enum

_PERSON = (
    "customer|cust|client|user|patient|subject|subj|person|participant|respondent|employee|student|member|"
    "visitor|applicant|borrower|subscriber|player|driver|individual"
)
_ACCOUNT = "account|acct|household|hh|family|policy|loan|card|device|phone|machine|serial"
_OCCASION = "session|case|order"
_OWNER = f"{_PERSON}|{_ACCOUNT}|{_OCCASION}"
_NUMBER = "no|nr|nbr|num|number"
_KEY = "id|identifier|[gu]?uid|key|sk|ref|hash"
_KIND = (
    "type|kind|category|cat|class|status|source|level|state|region|country|city|zip|reason|disposition|"
    "grade|education|occupation|title|model|brand|date|time|day|week|month|year|period"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


class Naming(Enum):
    """Each pattern matches a name's words, in lower case and joined by spaces. The first match holds."""

    # `session_no` may identify a session, or count one person's.
    OCCASION = re.compile(rf"(.* )?({_OCCASION}) ?({_NUMBER})")
    SUBJECT = re.compile(
        rf"(.* )?({_OWNER}) ?({_KEY}|{_NUMBER})|id ?({_OWNER})|(p|u|e|pat|pt|usubj|emp)? ?id|[gu]uid"
        rf"|(?!subject name)(.* )?({_PERSON}) ?(name|code)|ssn|mrn|msisdn|imei|iban"
    )
    KIND = re.compile(rf"(.* )?({_KIND})( .*)?")
    # `card_name` and `loan_code` are as often a handful of categories, so these need more values.
    THING = re.compile(
        rf"{_PERSON}|account|acct|household|(.* )?({_OWNER}) ?(name|code)|(full |sur)?name|login|phone"
        r"|(.* )?(e ?mail|ip)( address)?|.* (id|identifier|[gu]?uid)|id .*|id ?(no|num|number)"
    )


def naming(name: str) -> Naming | None:
    words = " ".join(_WORD.findall(name[-100:])).lower()
    return next((each for each in Naming if each.value.fullmatch(words)), None)
