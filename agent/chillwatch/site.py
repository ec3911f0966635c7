"""A gateway as the operating commands meet it: through its database."""

import os
from collections.abc import Sequence
from pathlib import Path

from chillwatch.config import find_state_dir
from chillwatch.core.alarms.actions import Action
from chillwatch.core.errors import InputError
from chillwatch.naming import chiller_named, find_chiller
from chillwatch.store.reader import read_chillers, read_overview
from chillwatch.store.records import ChillerState
from chillwatch.store.requests import Request, UseBaseline, submit


class Site:
    def __init__(self, config_path: Path, *, writing: bool = False) -> None:
        self._config_path, self._patience = config_path, 10.0
        self.state_dir = folder = find_state_dir(config_path)
        if folder.exists() and not os.access(folder, os.R_OK | os.X_OK | os.W_OK * writing):
            raise InputError(f"{folder}: permission denied; run this with sudo")
        self.overview = read_overview(folder)

    def chillers(self, words: Sequence[str]) -> Sequence[ChillerState]:
        """Those named, even if no longer in the config; with no name, all that are in it."""
        if not words:
            return self.overview.chillers
        known = read_chillers(self.state_dir)
        return [known[name] for name in dict.fromkeys(chiller_named(w, known) for w in words)]

    def one_chiller(self, words: Sequence[str]) -> ChillerState:
        chillers = self.chillers(words)
        if len(chillers) != 1:
            raise InputError(f"name one chiller: {', '.join(state.id for state in chillers)}")
        return chillers[0]

    def chiller_and_rest(
        self, words: Sequence[str], named: Sequence[str]
    ) -> tuple[ChillerState, list[str]]:
        """The chiller stands first, unless --chiller names it or it is the only one."""
        known = [state.id for state in self.overview.chillers]
        if not named and words and (find_chiller(words[0], known) or len(known) > 1):
            named, words = words[:1], words[1:]
        return self.one_chiller(named), list(words)

    def ask(self, chiller: str, action: Action | UseBaseline, done: str) -> str:
        """Return what to tell the operator: `done`, and whether it still has to wait."""
        # Where the daemon has just failed to answer, 40 requests must not wait 40 times.
        answer = submit(self.state_dir, Request(chiller, action), self._patience)
        if answer is None:
            self._patience = 0.0
            if self.overview.running:
                return f"{done}, once the daemon answers; it is busy, so see `status`."
            return f"{done}, once the daemon starts; it is not running."
        if not answer.done:
            raise InputError(answer.message)
        return f"{done}."

    def output(self, path: Path) -> Path:
        """Refuse a file name that would overwrite what the gateway lives on."""
        target = path.resolve()
        own = target.parent == self.state_dir.resolve() and target.name.startswith("chillwatch.")
        if own or target == self._config_path.resolve():
            raise InputError(f"{path}: that is the gateway's own file; choose another --out")
        return path
