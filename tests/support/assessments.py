"""A chiller's stored assessments, read as the plant's page reads them."""

import math

from chillwatch.store.history import Past
from chillwatch.store.schema import visit


def read_assessments(place, chiller, since=0):
    with visit(place) as database:
        past = Past(database, chiller)
        return past.assessments(past.statuses(since, math.inf)["sample"].tolist())
