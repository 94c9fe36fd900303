"""The kernel's memories."""

from urllib.parse import quote

from clients import Calls
from inputs import prose
from stage import Stage

from .spelling import feature


@feature("List all memories", 90, "memories")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.memories(n)
    return Calls("Tuesdays", binary=f"memories {entity}", http=f"GET entities/{entity}/memories?limit=1000")


@feature("Search memories", 90, "memories")
def _(stage: Stage, n: int) -> Calls:
    entity, query = stage.memories(n), f"releases on Tuesdays {prose(3)}"
    return Calls(
        "Releases",
        binary=f"memories search {entity} '{query}'",
        http=f"GET entities/{entity}/memories/search?query={quote(query)}",
    )


@feature("Add a memory", 90, "memories")
def _(stage: Stage, n: int) -> Calls:
    entity, text = stage.memories(n), prose(20)
    return Calls(
        text,
        binary=f"memories add {entity} '{text}'",
        http=(f"POST entities/{entity}/memories", {"text": text}),
    )


@feature("Delete a memory", 90, "memories")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.memories(n)
    number = stage.memory(entity, prose(20))
    return Calls(
        "",
        binary=f"memories delete {entity} {number}",
        http=f"DELETE entities/{entity}/memories/{number}",
        took_effect=lambda: (
            stage.clients.json(f"GET entities/{entity}/memories")["items"][0]["number"] != number
        ),
    )


@feature("Embed memories", 20, "memories")
def _(stage: Stage, n: int) -> Calls:
    entity = stage.new_memories(n)
    return Calls(
        f'"embedded":{n + 1}', binary=f"memories embed {entity} --config {stage.embedding_configuration()}"
    )
