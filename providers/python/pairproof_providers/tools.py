"""Chats that use tools, in the form that a chat template takes."""

import json

from .protocol import Json


def uses_tools(prompt: str | list[Json]) -> bool:
    """Whether a prompt offers a tool, calls one, or holds a tool's result."""
    turns = [] if isinstance(prompt, str) else prompt
    return any("tools" in it or "tool_calls" in it or it["role"] == "tool" for it in turns)


def ends_with_call(prompt: str | list[Json]) -> bool:
    """Whether the last turn calls tools, and so is the reply that is scored."""
    return not isinstance(prompt, str) and "tool_calls" in prompt[-1]


def for_template(chat: list[Json]) -> Json:
    """The arguments of `apply_chat_template` that describe a chat."""
    turns = [{key: value for key, value in turn.items() if key != "tools"} for turn in chat]
    for turn in (it for it in turns if "tool_calls" in it):
        turn["tool_calls"] = [
            {
                "id": call["id"],
                "type": "function",
                "function": {"name": call["name"], "arguments": json.loads(call["arguments"])},
            }
            for call in turn["tool_calls"]
        ]
    return {"conversation": turns, "tools": json.loads(chat[0].get("tools", "null"))}
