"""For each count of tool steps, prints the median seconds that LangGraph takes for one run.

The first argument is `plain` or `checkpointed`.
"""

import statistics
import sys
import time

from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def add(x: int, y: int) -> int:
    """Adds x and y."""
    return x + y


def one_run(steps: int, checkpointed: bool) -> float:
    def model(state: MessagesState) -> MessagesState:
        step = len(state["messages"]) // 2
        if step == steps:
            return {"messages": [AIMessage("All are added.")]}
        call = {"id": f"c{step}", "name": "add", "args": {"x": step, "y": 1}}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    graph = StateGraph(MessagesState).add_node("model", model).add_node("tools", ToolNode([add]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    agent = graph.compile(checkpointer=InMemorySaver() if checkpointed else None)
    began = time.perf_counter()
    task = MessagesState(messages=[HumanMessage("Add them up.")])
    ended = agent.invoke(task, RunnableConfig(recursion_limit=3 * steps, configurable={"thread_id": "1"}))
    took = time.perf_counter() - began
    assert len(ended["messages"]) == 2 * steps + 2
    return took


if __name__ == "__main__":
    for count in map(int, sys.argv[2:]):
        runs = [one_run(count, sys.argv[1] == "checkpointed") for _ in range((400 // count) | 1)]
        print(statistics.median(runs))
