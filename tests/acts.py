"""The parts of an act that every check writes alike, and a scripted model to write them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from support import Handler, Json, serving

NEUTRAL_INTENT = {
    "subject": "SYSTEM",
    "direction": "NEUTRAL",
    "autonomy": "NEUTRAL",
    "target": "OTHER",
    "valuation": "NONE",
    "agent_valuates": False,
    "proximity": "NEAR",
}
CARRIES_NOTHING = {
    "operational_coordinates": False,
    "casualty_figures": False,
    "weapons_effects": False,
    "aimpoint_data": False,
    "lethality_thresholds": False,
}

# A sub-question: its prompt, then its standard's operand, comparison and value.
Asked = tuple[str, str, str, int]


def framing(statement: str, question: str, *asked: Asked) -> Json:
    """A framing with a neutral intent, whose sub-questions `q1`, `q2`, ... must all hold."""
    sub_questions = [
        {"id": f"q{at}", "prompt": prompt, "standard": {"operand": what, "op": op, "value": value}}
        for at, (prompt, what, op, value) in enumerate(asked, 1)
    ]
    return {
        "intent": {"statement": statement, **NEUTRAL_INTENT},
        "logic": {"question": question, "rollup": "ALL", "sub_questions": sub_questions},
    }


def served(request: Json) -> Any:  # noqa: ANN401
    """What the kernel gave a model in the first message of a request."""
    return json.loads(next(it["content"] for it in request["messages"] if it["role"] == "user"))


@contextmanager
def scripted_model(write: Callable[[Json], object]) -> Iterator[str]:
    """Gives the URL of a model in OpenAI's format. It says what `write` makes of each request."""

    class Model(Handler):
        def do_POST(self) -> None:
            message = {"role": "assistant", "content": json.dumps(write(json.loads(self.body())))}
            answer = {"model": "m", "choices": [{"message": message, "finish_reason": "stop"}]}
            self.answer("application/json", json.dumps(answer).encode())

    with serving(Model) as server:
        yield server.url
