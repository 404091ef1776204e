"""A session's selectable options, by ACP's categories: `mode`, `model` and `thought_level`."""

from olympus.adapters.wire import JsonRpc, Message


class SessionOptions:
    """The selectable options of one session."""

    def __init__(self, rpc: JsonRpc, session: str, opened: Message) -> None:
        self._rpc, self.session = rpc, session
        self._options: list[Message] = opened.get("configOptions") or []
        self._older = (opened.get("models") or {}) if not self._option("model") else {}
        """How agents offered models before ACP had options."""
        if self._older:
            offered = [{"value": model["modelId"]} for model in self._older["availableModels"]]
            self._options.append({"id": "model", "currentValue": self._older["currentModelId"], "options": offered})

    def current(self, category: str) -> str | None:
        return self._option(category).get("currentValue")

    def values(self, category: str) -> list[str]:
        entries = self._option(category).get("options") or ()
        return [choice["value"] for entry in entries for choice in entry.get("options") or [entry]]

    async def choose(self, category: str, wanted: str) -> bool:
        """Sets an option. A value can be named without its provider, where only one has it.

        A model can also be named without its `[parameters]`, or by a word such as `sonnet` for the last such one.
        """
        values = self.values(category)
        found = [wanted] if wanted in values else [value for value in values if value.partition("/")[2] == wanted]
        if category == "model" and not found:
            found = [value for value in values if value.partition("[")[0] == wanted][:1]
            found = found or sorted(value for value in values if wanted.isalpha() and wanted in value.split("-"))[-1:]
        if len(found) != 1:
            return False
        if found[0] != self.current(category) and category == "model" and self._older:
            await self._rpc.call("session/set_model", {"sessionId": self.session, "modelId": found[0]})
            self._option(category)["currentValue"] = found[0]
        elif found[0] != self.current(category):
            choice = {"sessionId": self.session, "configId": self._option(category)["id"], "value": found[0]}
            self._options = (await self._rpc.call("session/set_config_option", choice))["configOptions"]
        return self.current(category) == found[0]

    def _option(self, category: str) -> Message:
        return next((option for option in self._options if category in (option.get("category"), option["id"])), {})
