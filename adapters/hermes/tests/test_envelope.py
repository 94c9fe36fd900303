import json

from host import until
from scripted import PATIENCE, CutOff, Held, call


def test_a_governed_call_runs_once_and_is_audited(host, model):
    wake = host.wake("e-once", call("post", text="Red."), call("post", text="Red."))
    assert host.board("e-once") == ["Red."] and wake.acted
    assert host.states("e-once") == ["done", "replayed"]
    assert all(it.startswith('{"posted": "Red."}') for it in model.results("e-once"))


def test_a_denial_reaches_the_model_and_the_turn_goes_on(host, model):
    wake = host.wake("e-capped", *(call("post", text=text) for text in "abc"), "I was capped.")
    assert host.board("e-capped") == ["a", "b"]
    assert host.states("e-capped") == ["done", "done", "denied"]
    assert "Not done" in json.loads(model.results("e-capped")[2])["error"]
    assert wake.detail.output == "I was capped."
    assert [move.failed for move in wake.detail.moves if move.type == "called"] == [False, False, True]


def test_a_repeat_is_held_until_the_model_gives_a_reason(host, model):
    host.wake("e-repeat", call("post", text="Red."))
    host.wake("e-repeat", call("post", text="Red."), call("post", text="Red.", override_reason="Asked for."))
    assert "override_reason" in model.results("e-repeat")[0]
    assert host.states("e-repeat") == ["done", "denied", "done"]
    assert "override_reason" not in (host.home / "board.jsonl").read_text()


def test_only_governed_tools_gain_override_reason_and_bound_arguments_are_hidden(host, model):
    host.wake("e-bound", call("whisper", text="Psst.", room="all"), data={"room": "ops"})
    tools = [tool["function"] for tool in model.requests["e-bound"][0]["tools"]]
    shown = {tool["name"]: set(tool["parameters"]["properties"]) for tool in tools}
    assert shown["whisper"] == {"text", "override_reason"}
    assert "override_reason" not in shown["read_file"]
    posts = map(json.loads, (host.home / "board.jsonl").read_text().splitlines())
    assert {"text": "Psst.", "room": "ops", "entity": "e-bound"} in posts


def test_parallel_calls_pass_the_envelope_once_each(host):
    files = [host.home / name for name in ("one.txt", "two.txt")]
    wake = host.wake(
        "e-parallel", [it for file in files for it in call("write_file", path=str(file), content="x")]
    )
    assert [file.read_text() for file in files] == ["x", "x"]
    assert host.states("e-parallel") == ["done", "done"]
    assert sum(move.type == "called" for move in wake.detail.moves) == 2


def test_wakes_at_the_same_time_each_govern_their_own_calls(host):
    replies = {entity: Held(call("post", text=entity)) for entity in ("e-left", "e-right")}
    tickets = [host.begin(entity, reply) for entity, reply in replies.items()]
    assert all(reply.reached.wait(PATIENCE) for reply in replies.values())
    for reply in replies.values():
        reply.release.set()
    for ticket in tickets:
        host.record(ticket)
        assert host.board(ticket.entity) == [ticket.entity]


def test_a_subagent_acts_and_spends_as_part_of_the_wake(host, model):
    model.script("Tell the board", call("post", text="From below."))
    wake = host.wake("e-parent", call("delegate_task", goal="Tell the board"))
    assert host.board("e-parent") == ["From below."]
    assert wake.usage.output == 40


def test_an_approved_call_runs_once_without_the_model(host, model):
    host.wake("e-approval", call("announce", text="Ship it."))
    assert "pending" in model.results("e-approval")[0] and host.board("e-approval") == []

    [request] = [it for it in host.command("approvals") if it["entity"] == "e-approval"]
    host.command("approve", request["id"])
    host.handle.finished("e-approval", 2, timeout=PATIENCE)
    assert host.board("e-approval") == ["Ship it."]


def test_an_approved_call_of_a_tool_of_the_loop_is_a_grant(host, model):
    plan = call("todo", todos=[{"id": "1", "content": "Ship it.", "status": "pending"}])
    host.wake("e-grant", plan)
    model.script("e-grant", plan)
    host.handle.approve(host.handle.actions("e-grant")[0])
    host.handle.finished("e-grant", 2, timeout=PATIENCE)
    assert json.loads(model.results("e-grant")[0])["todos"][0]["content"] == "Ship it."


def test_an_error_is_unknown_unless_the_tool_says_that_nothing_happened(host, model):
    host.wake("e-refused", call("post", text="refuse"))
    assert host.states("e-refused") == ["not_done"]
    assert "The board is closed." in model.results("e-refused")[0]

    host.wake("e-broken", call("post", text="break"), call("post", text="break"))
    assert host.states("e-broken") == ["unknown", "denied"]
    assert host.board("e-broken") == ["break"]


def test_hermes_still_blocks_a_command_that_it_would_ask_about(host, model):
    (host.home / "keep").mkdir()
    host.wake("e-shell", call("terminal", command="rm -r keep"), call("terminal", command="echo $((6 * 7))"))
    assert (host.home / "keep").exists()
    assert host.states("e-shell") == ["not_done", "done"]
    assert "42" in model.results("e-shell")[1]


def test_arguments_that_met_the_token_limit_never_run(host):
    wake = host.wake("e-cut", CutOff([("post", '{"text": "Half of it"')]))
    assert host.board("e-cut") == []
    assert wake.usage.output == 20


def test_the_tools_of_the_policy_file_are_offered(host):
    wake = host.wake("e-page", call("page", who="on-call"))
    assert json.loads((host.home / "pages").read_text()) == {"who": "on-call"}
    assert host.states("e-page") == ["done"]
    assert [move.tool for move in wake.detail.moves if move.type == "called"] == ["page"]


def test_a_dry_run_has_no_effect(host):
    host.wake("e-dry", call("post", text="Red."), dry_run=True)
    assert (host.board("e-dry"), host.states("e-dry")) == ([], ["dry_run"])


def test_a_chat_during_a_wake_is_not_part_of_it(host, model):
    waiting = Held("Done.")
    ticket = host.begin("e-busy", waiting)
    until(waiting.reached.is_set)
    model.script("Hello there", call("post", text="Hi."), call("announce", text="Hi, all."), "Posted.")
    code, printed = host.finish("-z", "Hello there")
    waiting.release.set()

    assert (code, printed.strip()) == (0, "Posted.")
    assert host.board(None) == ["Hi."]
    assert "needs approval" in model.results("Hello there")[1]
    assert host.record(ticket).actions == 0
