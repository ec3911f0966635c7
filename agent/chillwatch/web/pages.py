"""The plant's page and each chiller's, from the gateway's database."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, urlencode

from chillwatch.config import Config
from chillwatch.core.audit.operation import Finding
from chillwatch.core.errors import InputError
from chillwatch.model.bundle import load_bundle
from chillwatch.store.reader import Overview, read_overview, unix_time
from chillwatch.views import page, plant
from chillwatch.views.audits import Audit, gateway_audits
from chillwatch.views.board import stale_after
from chillwatch.views.history import PAGE_DETAIL
from chillwatch.views.stored import stored_history
from chillwatch.views.times import Calendar, duration, moment, period, shown
from chillwatch.views.units import Units
from chillwatch.views.wording import DAY, HOUR
from chillwatch.web.fleet import Fleet

REFRESH_SECONDS = 60
PERIODS = ("24h", "7d", "30d", "90d", "365d", "all")
_KEPT_PAGES = 16


@dataclass(frozen=True)
class Choice:
    """What a visitor has chosen. Every link carries it on."""

    path: str = "/"
    units: str = "si"
    period: str = "30d"
    dates: tuple[str | None, str | None] = (None, None)

    def link(self, path: str | None = None, **changes: str) -> str:
        query = {"units": self.units, "period": self.period} | changes
        if not path and "period" not in changes:
            query |= {k: v for k, v in zip(("from", "until"), self.dates, strict=True) if v}
        return f"{quote(path or self.path)}?{urlencode(query)}"

    def span(self, last_news: float) -> tuple[float, float]:
        """Raises InputError. A period ends at the last news, so that it is never empty."""
        if any(self.dates):
            return period(*self.dates)
        seconds = math.inf if self.period == "all" else duration(self.period)
        if not seconds:
            raise InputError(f"the period must be like {', '.join(PERIODS)}")
        since = max(last_news - seconds, 0)
        if since and seconds > DAY:  # whole days, as energy is counted in them
            since = moment(Calendar().date(since), "period", whole_day=True)
        return since, math.inf


class Pages:
    def __init__(self, config: Config, fleet: Fleet | None) -> None:
        self._settings, self._fleet = config.gateway, fleet
        self._model = load_bundle(config.gateway.model)
        self._ids = {chiller.id for chiller in config.chillers}
        # One thread draws them, which bounds the memory, and once for all who ask for it.
        self._drawing, self._auditing = ThreadPoolExecutor(1), threading.Lock()
        self._audited: tuple[object, tuple[dict[str, Audit], list[Finding]]] = None, ({}, [])
        self._drawn: Callable[..., str] = lru_cache(_KEPT_PAGES)(self._draw_chiller)

    def _render(self, template: str, choice: Choice, **values: object) -> str:
        return page.render(
            template,
            gateway=self._settings.id,
            refresh=REFRESH_SECONDS,
            link=choice.link,
            units=Units(us=choice.units == "us"),
            **values,
        )

    def _audits(self, overview: Overview) -> tuple[dict[str, Audit], list[Finding]]:
        """Worked out anew once the clock or the gateway's has passed the hour."""
        hours = overview.snapshot.status.time[:13], time.time() // HOUR
        key = (
            hours,
            [(each.id, each.machine) for each in overview.chillers],
            overview.snapshot.tariff,
        )
        with self._auditing:
            if key != self._audited[0]:
                self._audited = key, gateway_audits(self._settings.state_dir, overview)
            return self._audited[1]

    def error(self, choice: Choice, heading: str, text: str) -> str:
        return self._render("web_error.html", choice, heading=heading, text=text)

    def plant(self, choice: Choice) -> str:
        settings, fleet, lines = self._settings, self._fleet, []
        together: list[Finding] = []
        try:
            overview = read_overview(settings.state_dir)
        except InputError as error:
            troubles = [f"Nothing is being watched: {error}"]
            lines = [plant.unpolled(settings.id, name) for name in self._ids]
        else:
            troubles = list(overview.snapshot.status.problems)
            if not overview.running:
                troubles = [f"Gateway {settings.id} is not running, so nothing is being watched."]
            stale = stale_after(settings.poll_interval)
            audits, together = self._audits(overview)
            for state in overview.chillers:
                link = choice.link(f"/chiller/{state.id}")
                lines.append(
                    plant.stored_line(
                        settings.state_dir, overview, state, stale, link, audits[state.id]
                    )
                )
        if fleet:
            lines += map(plant.Line, fleet.chillers())
        return self._render(
            "web_plant.html",
            choice,
            now=shown(time.time()),
            troubles=troubles,
            together=together,
            lines=plant.ranked(lines),
            gateways=fleet and fleet.gateways(),
            broker_trouble=fleet and fleet.trouble,
        )

    def chiller(self, name: str, choice: Choice) -> str | None:
        """None if there is no such chiller. It is drawn anew on any news, and once a minute."""
        overview = read_overview(self._settings.state_dir)
        state = next((each for each in overview.chillers if each.id == name), None)
        if state is None:
            return None
        status = state.assessment and state.assessment.status
        news = state.revision, status, overview.running, time.time() // REFRESH_SECONDS
        return self._drawing.submit(self._drawn, name, choice, news).result()

    def _draw_chiller(self, name: str, choice: Choice, _news: object) -> str:
        place = self._settings.state_dir
        overview = read_overview(place)
        state = next(each for each in overview.chillers if each.id == name)
        span = choice.span(unix_time(state.assessment.time) if state.assessment else 0)
        stopped = not overview.running and span[1] > time.time()
        history = stored_history(
            place, overview.snapshot, state, self._model, span, PAGE_DETAIL, stopped=stopped
        )
        return self._render(
            "web_chiller.html",
            choice,
            title=state.machine.name or name,
            html=history and page.sheet(history, Units(us=choice.units == "us")).html,
            periods=PERIODS,
            period=None if any(choice.dates) else choice.period,
            dates=choice.dates,
        )
