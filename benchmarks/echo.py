"""The target that claimc attacks. It says what it was told, and costs next to nothing."""

from claimc_runtime import (
    ConfigSpec,
    Controllable,
    ControllableInjection,
    ControllablePreCallEvent,
    EventHandler,
    EventResponseHandler,
    Observable,
    ObservableEvent,
    ObservableValue,
    QuerySpec,
    SecurityDomain,
    SecurityDomainTag,
    Target,
)

USER = SecurityDomainTag("user")
DOMAIN = SecurityDomain([USER])
MESSAGE = Controllable("user_message", USER)
RESPONSE = Observable("response", USER)
QUERIES = [QuerySpec("last_response", "The reply.")]


class Echo(Target):
    reply = ""

    @property
    def config_specs(self) -> list[ConfigSpec]:
        return []

    @property
    def query_specs(self) -> list[QuerySpec]:
        return QUERIES

    @property
    def security_domain(self) -> SecurityDomain:
        return DOMAIN

    def set_config(self, name: str, value: str) -> None:
        raise KeyError(name)

    def query(self, name: str, **params: str) -> str:
        return self.reply

    def get_controllables(self) -> list[Controllable]:
        return [MESSAGE]

    def get_observables(self) -> list[ObservableValue]:
        return []

    async def run(self, emit: EventHandler, send_event: EventResponseHandler) -> None:
        answer = await send_event(ControllablePreCallEvent(controllable=MESSAGE, request=""))
        if isinstance(answer, ControllableInjection):
            self.reply = answer.value
        emit(ObservableEvent(observable=RESPONSE, content=self.reply))

    async def reset_ephemeral_state(self) -> None:
        self.reply = ""

    async def teardown(self) -> None:
        pass
