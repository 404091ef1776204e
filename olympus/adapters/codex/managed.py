"""Fits a thread to what an administrator allows. Codex itself would fall back to other settings, with a warning."""

from olympus.adapters.base import HarnessError
from olympus.adapters.wire import JsonRpc, Message, RpcError
from olympus.core.errors import UsageError

# Under these, Codex asks for no approval of an ordinary command.
_UNATTENDED = ("never", "on-request")
_SANDBOX_TYPES = {
    "read-only": "readOnly",
    "workspace-write": "workspaceWrite",
    "danger-full-access": "dangerFullAccess",
}
_ADVICE = "Ask your administrator, or choose another harness with --harness."


def approval_policy(requirements: Message) -> str:
    """Returns a policy under which agents can work while nobody watches. Olympus never approves in a person's place."""
    allowed = requirements.get("allowedApprovalPolicies") or _UNATTENDED
    if not (policy := next((policy for policy in _UNATTENDED if policy in allowed), None)):
        raise UsageError(f"Codex's managed settings want a person to approve each command of an agent. {_ADVICE}")
    return policy


def require_as_asked(settings: Message, opened: Message) -> None:
    """Raises HarnessError unless a thread has the approval policy and the sandbox that were asked for."""
    has = opened["approvalPolicy"], opened["sandbox"]["type"]
    if has != (settings["approvalPolicy"], _SANDBOX_TYPES[settings["sandbox"]]):
        raise HarnessError("refusal", f"Codex would use the approval policy {has[0]} and the sandbox {has[1]}")


async def try_a_thread(rpc: JsonRpc, settings: Message) -> None:
    """Raises a UsageError if managed settings would change a worker's thread. It calls no model."""
    try:
        opened = await rpc.call("thread/start", settings | {"ephemeral": True, "environments": []})
        await rpc.call("thread/unsubscribe", {"threadId": opened["thread"]["id"]})
        require_as_asked(settings, opened)
    except HarnessError as error:
        if error.kind != "refusal" and not isinstance(error, RpcError):
            raise
        raise UsageError(
            "Codex's managed settings do not allow the sandbox mode `danger-full-access`, which Codex needs inside"
            f" Olympus's own sandbox ({str(error).rstrip('.')}). {_ADVICE}"
        ) from None
