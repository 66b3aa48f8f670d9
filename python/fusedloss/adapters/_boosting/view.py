"""What a user's callback sees as the model, while the host's own is not yet the true one."""

from collections.abc import Callable, Collection
from typing import Any, NoReturn


class ModelView:
    """Passes for the host's Booster as `train` would return it now, which is made only if read.

    `steering` has the attributes that bear on the training itself. `finished` must keep its result
    alive while the model is unchanged, as the host may hold on to its bare handle.
    """

    def __init__(
        self,
        live: Any,
        finished: Callable[[], Any],
        steering: Collection[str],
        **overrides: Callable[..., Any],
    ) -> None:
        vars(self).update(overrides, _live=live, _finished=finished, _steering=steering)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._live)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._live if name in self._steering else self._finished(), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._live, name, value)

    def __getitem__(self, rounds: Any) -> Any:
        return self._finished()[rounds]

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._finished().__reduce_ex__(protocol)


def refusals(names: Collection[str]) -> dict[str, Callable[..., Any]]:
    """Overrides for the methods that would use the host's own scores."""

    def refusal(name: str) -> Callable[..., Any]:
        def call(*_: Any, **__: Any) -> NoReturn:
            raise ValueError(
                f"a callback cannot call {name} under this loss: use predict, or a validation set"
            )

        return call

    return {name: refusal(name) for name in names}
