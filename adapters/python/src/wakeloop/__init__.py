"""Makes any agent loop proactive: it wakes by itself, pursues goals, and acts within rules."""

from ._context import Call, current_call, current_wake, governing_wake, ungoverned
from ._embedded import binary
from ._proactive import connect, proactive
from .envelope import Permit, Stored
from .errors import (
    AccountProblem,
    ActionError,
    ApiError,
    ConfigError,
    Denied,
    NotDone,
    Outage,
    Pending,
    RateLimited,
    Unknown,
    Unreachable,
    WakeloopError,
)
from .events import Events
from .handle import Handle
from .jobs import Completion, Look, Model, Output, Prompt, Seen, Source
from .options import Duration, Options, Profile
from .records import Action, Entity, Event, FollowUp, Goal, Move, Signal, Ticket, Usage, WakeRecord
from .rules import Cap, Rules, model_schema
from .tool import Tool, governed
from .wake import Agent, ToolResult, Wake

__all__ = [
    "AccountProblem",
    "Action",
    "ActionError",
    "Agent",
    "ApiError",
    "Call",
    "Cap",
    "Completion",
    "ConfigError",
    "Denied",
    "Duration",
    "Entity",
    "Event",
    "Events",
    "FollowUp",
    "Goal",
    "Handle",
    "Look",
    "Model",
    "Move",
    "NotDone",
    "Options",
    "Outage",
    "Output",
    "Pending",
    "Permit",
    "Profile",
    "Prompt",
    "RateLimited",
    "Rules",
    "Seen",
    "Signal",
    "Source",
    "Stored",
    "Ticket",
    "Tool",
    "ToolResult",
    "Unknown",
    "Unreachable",
    "Usage",
    "Wake",
    "WakeRecord",
    "WakeloopError",
    "binary",
    "connect",
    "current_call",
    "current_wake",
    "governed",
    "governing_wake",
    "model_schema",
    "proactive",
    "ungoverned",
]
