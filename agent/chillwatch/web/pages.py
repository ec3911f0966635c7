"""The plant's page and each chiller's, from the gateway's database."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from urllib.parse import urlencode

from chillwatch.config import Config
from chillwatch.core.audit.operation import Finding
from chillwatch.core.errors import InputError
from chillwatch.model.bundle import load_bundle
from chillwatch.store.reader import Overview, read_days, read_overview, unix_time
from chillwatch.store.schema import DATABASE_NAME
from chillwatch.views import energy, page
from chillwatch.views.audits import Audit, gateway_audits
from chillwatch.views.history import PAGE_DETAIL
from chillwatch.views.plant import Line
from chillwatch.views.standing import Link, standing
from chillwatch.views.stored import own_standing, stored_history
from chillwatch.views.times import LOCAL
from chillwatch.views.units import Units
from chillwatch.views.wording import HOUR
from chillwatch.web.choice import PERIODS, Choice
from chillwatch.web.fleet import Fleet

REFRESH_SECONDS = 60
DAMAGED = "The gateway's database cannot be read. `chillwatch status` on the gateway says why"
_KEPT_PAGES = 3

Audits = tuple[dict[str, Audit], list[Finding]]


class Pages:
    def __init__(self, config: Config, fleet: Fleet | None) -> None:
        self._settings, self._fleet, self._place = config.gateway, fleet, config.gateway.state_dir
        self._model = load_bundle(config.gateway.model)
        self._configured = [chiller.id for chiller in config.chillers]
        # One thread draws them, which bounds the memory, and once for all who ask for it.
        self._drawing, self._auditing = ThreadPoolExecutor(1), threading.Lock()
        self._drawn: Callable[..., bytes] = lru_cache(_KEPT_PAGES)(self._draw_chiller)
        self._audited: tuple[object, Audits] = None, ({}, [])

    def _render(self, template: str, choice: Choice, **values: object) -> str:
        usual = {"gateway": self._settings.id, "choice": choice, "link": choice.link}
        return page.render(template, Units(us=choice.units == "us"), **usual | values)

    def error(
        self, choice: Choice, heading: str, text: str, ways: Iterable[tuple[str, str]] = ()
    ) -> str:
        return self._render("web_error.html", choice, heading=heading, text=text, ways=ways)

    @staticmethod
    def _audit_key(overview: Overview) -> object:
        """Findings change once the clock or the gateway's has passed the hour."""
        hours = overview.snapshot.status.time[:13], time.time() // HOUR
        return hours, [(s.id, s.machine) for s in overview.chillers], overview.snapshot.tariff

    def _audits(self, overview: Overview) -> Audits:
        with self._auditing:
            if (key := self._audit_key(overview)) != self._audited[0]:
                self._audited = key, gateway_audits(self._place, overview)
            return self._audited[1]

    def _own_lines(
        self, overview: Overview, audits: dict[str, Audit], choice: Choice
    ) -> Iterator[Line]:
        for state in overview.chillers:
            seen, link = state.assessment, choice.link(f"/chiller/{state.id}")
            days = read_days(self._place, state.id, energy.recent_from(seen.time)) if seen else []
            row = own_standing(overview, state)
            yield Line(row, link, "", state.machine.capacity, days, audits[state.id])

    def plant(self, choice: Choice) -> str:
        gateway, together, as_of = self._settings.id, list[Finding](), ""
        try:
            overview = read_overview(self._place)
            audits, together = self._audits(overview)
            lines = list(self._own_lines(overview, audits, choice))
        except InputError:
            begun = (self._place / DATABASE_NAME).exists()
            link: Link = "unreadable" if begun else "online"
            lines = [Line(standing(gateway, name, None, link)) for name in self._configured]
            troubles = [DAMAGED if begun else "The gateway has never run, so nothing is watched"]
        else:
            gateway, troubles = overview.snapshot.gateway, _troubles(overview, lines)
            as_of = LOCAL.when(_last_news(overview)) + f" {time.strftime('%Z')}"
        own, gateways = {self._settings.id, gateway}, []
        deaf = bool(self._fleet and self._fleet.trouble)
        if fleet := self._fleet:
            lines += (Line(r) for r in fleet.board.chillers(deaf=deaf) if r.gateway not in own)
            gateways = [r for r in fleet.board.gateways(deaf=deaf) if r.gateway not in own]
            if deaf and gateways:
                troubles.insert(0, "The broker cannot be reached, so other gateways are not heard")
        shown = [line for line in lines if choice.show in ("", line.standing.group)]
        shown.sort(
            key=lambda line: tuple(line.standing.by_name) if choice.sort else line.standing.place
        )
        return self._render(
            "web_plant.html",
            choice,
            gateway=gateway,
            refresh=REFRESH_SECONDS,
            as_of=as_of,
            troubles=troubles,
            together=together,
            lines=lines,
            shown=shown,
            gateways=gateways,
            deaf=deaf,
        )

    def names(self) -> list[str]:
        return [each.id for each in read_overview(self._place).chillers]

    def chiller(self, name: str, choice: Choice) -> bytes | None:
        """None if there is no such chiller. It is drawn anew on any news, and once a minute."""
        overview = read_overview(self._place)
        state = next((each for each in overview.chillers if each.id == name), None)
        if state is None:
            return None
        news = state.revision, own_standing(overview, state).worst, time.time() // REFRESH_SECONDS
        return self._drawing.submit(self._drawn, name, choice, (*news, overview.running)).result()

    def _draw_chiller(self, name: str, choice: Choice, _news: object) -> bytes:
        overview, units = read_overview(self._place), Units(us=choice.units == "us")
        state = next(each for each in overview.chillers if each.id == name)
        last_news = unix_time(state.assessment.time) if state.assessment else 0
        past = (span := choice.span(last_news))[1] <= last_news
        key, (audits, _) = self._audited
        audit = audits[name] if not past and key == self._audit_key(overview) else None
        history = stored_history(
            self._place, overview, state, self._model, span, PAGE_DETAIL, audit
        )
        # A year's page has thousands of these links, so they carry only what is not usual.
        chosen = replace(choice, since="", until="").query.items() - Choice().query.items()
        rest = "".join(f"&{urlencode([each])}" for each in sorted(chosen))

        def link(first: str, last: str) -> str:
            return f"?from={first}&until={last}{rest}"

        return self._render(
            "web_chiller.html",
            choice,
            gateway=overview.snapshot.gateway,
            title=state.machine.name or name,
            html=history and page.sheet(history, units, link=link).html,
            periods=PERIODS,
            past=past,
        ).encode()


def _last_news(overview: Overview) -> float:
    times = (unix_time(each.assessment.time) for each in overview.chillers if each.assessment)
    return max(times, default=unix_time(overview.snapshot.status.time))


def _troubles(overview: Overview, lines: list[Line]) -> list[str]:
    gateway, since = overview.snapshot.gateway, LOCAL.lately(_last_news(overview))
    if not overview.running:
        return [f"Gateway {gateway} is not running. Nothing has been watched since {since}"]
    if lines and all(line.standing.link == "stale" for line in lines):
        return [f"Gateway {gateway} seems to be frozen. It has recorded nothing since {since}"]
    return list(overview.snapshot.status.problems)
