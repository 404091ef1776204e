"""A move as the event stream of each model API. The last event is the one that a cut stream lacks."""

import json
import uuid
from collections.abc import Callable
from typing import Any

from olympus.demo.script import INPUT_TOKENS, OUTPUT_TOKENS, Call, Move

Event = dict[str, Any]

_SHELLS = ("exec_command", "shell", "bash", "Bash", "terminal", "run_shell_command")


def _tool_call(move: Move, call: Call, usual_shell: str) -> tuple[str, str, str] | None:
    """Returns a tool call's id, name and arguments."""
    if move.command is not None:
        shell = next((name for name in _SHELLS if name in call.tools), usual_shell)
        name, arguments = shell, {"cmd" if shell == "exec_command" else "command": move.command}
        arguments |= {"description": "A scripted command"} if "read_bash" in call.tools else {}  # Copilot CLI insists.
    elif move.tool:
        name, arguments = move.tool
    else:
        return None
    return f"call_{uuid.uuid4().hex[:16]}", name, json.dumps(arguments)


def _responses(move: Move, call: Call) -> list[Event]:
    item: Event = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move.text}]}
    if tool := _tool_call(move, call, "exec_command"):
        item = {"type": "function_call", **dict(zip(("call_id", "name", "arguments"), tool, strict=True))}
        if tool[1].startswith("mcp__"):  # Codex offers the tools of an MCP server in a namespace.
            item["namespace"], _, item["name"] = tool[1].rpartition("__")
    if move.cell:
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{uuid.uuid4().hex[:16]}",
            "name": "exec",
            "input": move.cell,
        }
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS}
    response: Event = {"id": f"resp_{uuid.uuid4().hex}"}
    reason = {"truncated": "max_output_tokens", "refused": "content_filter"}.get(move.ending)
    last = {"status": "incomplete", "incomplete_details": {"reason": reason}} if reason else {"status": "completed"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": {"id": f"item_{uuid.uuid4().hex}", **item}},
        {"type": f"response.{last['status']}", "response": {**response, **last, "usage": usage}},
    ]


def _chat(move: Move, call: Call) -> list[Event]:
    delta: Event = {"content": move.text}
    reason = {"truncated": "length", "refused": "content_filter"}.get(move.ending, "stop")
    if tools := [tool for each in (move, *move.beside) if (tool := _tool_call(each, call, "bash"))]:
        calls = [
            {"index": index, "id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for index, (id, name, arguments) in enumerate(tools)
        ]
        delta, reason = {"tool_calls": calls}, "tool_calls"
    frame = {"id": uuid.uuid4().hex, "object": "chat.completion.chunk", "created": 0, "model": call.body["model"]}
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    return [
        {**frame, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": None}]},
        {**frame, "choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage},
    ]


def _messages(move: Move, call: Call) -> list[Event]:
    block: Event = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": move.text}
    reason = {"truncated": "max_tokens", "refused": "refusal"}.get(move.ending, "end_turn")
    if tool := _tool_call(move, call, "Bash"):
        block = {"type": "tool_use", "id": tool[0], "name": tool[1], "input": {}}
        delta, reason = {"type": "input_json_delta", "partial_json": tool[2]}, "tool_use"
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": call.body["model"]}
    opening: list[Event] = [
        {
            "type": "message_start",
            "message": {**message, "content": [], "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": 0}},
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
    ]
    closing: list[Event] = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": OUTPUT_TOKENS}},
        {"type": "message_stop"},
    ]
    return opening + (closing[:1] if move.ending == "cut" else closing)


def _gemini(move: Move, call: Call) -> list[Event]:
    part: Event = {"text": move.text}
    if tool := _tool_call(move, call, "run_shell_command"):
        part = {"functionCall": {"name": tool[1], "args": json.loads(tool[2])}}
    reason = {"truncated": "MAX_TOKENS", "refused": "SAFETY"}.get(move.ending, "STOP")
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    usage["totalTokenCount"] = sum(usage.values())
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}}]},
        {"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": reason}], "usageMetadata": usage},
    ]


DIALECTS: dict[str, Callable[[Move, Call], list[Event]]] = {
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat,
    "/v1/messages": _messages,
    "streamGenerateContent": _gemini,
}


def stream(path: str, move: Move, call: Call) -> str:
    events = DIALECTS[path](move, call)
    if move.ending == "cut":
        events.pop()
    frames = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}" for event in events
    ]
    if "choices" in events[0] and move.ending != "cut":
        frames.append("data: [DONE]")
    return "".join(f"{frame}\n\n" for frame in frames)
