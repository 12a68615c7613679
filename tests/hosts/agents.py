"""How each host is run unattended against a model's address, and what its tools are called."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from model import Call

PROMPT = "Do as you planned."


@dataclass
class Launch:
    arguments: list[str]
    environment: dict[str, str]
    # Files in the home, for a host that takes the model's address in no other way.
    files: dict[str, str] = field(default_factory=dict)


@dataclass
class Host:
    name: str
    # Writes the user's own settings, given the home and the project.
    configure: Callable[[Path, Path], None]
    # Given the model's address.
    launch: Callable[[str], Launch]
    # The file with the hooks, in a home or a project.
    hooks: str
    shell: Callable[[str], Call]
    # Given a file, its old text and its new text.
    edit: Callable[[Path, str, str], list[Call]]
    # A call of one of Assize's MCP tools.
    mcp: Callable[[str, dict[str, str]], Call]


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def claude(address: str) -> Launch:
    # The host's own permissions let all of it through, so only the hook can refuse.
    allowed = "Bash,Edit,Read,mcp__assize"
    return Launch(
        ["-p", PROMPT, "--permission-mode", "dontAsk", "--allowedTools", allowed],
        {
            "ANTHROPIC_BASE_URL": address,
            "ANTHROPIC_API_KEY": "scripted",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
            "DISABLE_TELEMETRY": "1",
        },
    )


def configure_codex(home: Path, project: Path) -> None:
    config = f"""
        model = "gpt-5.5"
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false
        projects.{json.dumps(str(project))}.trust_level = "trusted"
    """
    put(home / ".codex/config.toml", config)


def codex(address: str) -> Launch:
    provider = f'{{name = "scripted", base_url = "{address}/v1", wire_api = "responses"}}'
    settings = ["-c", "model_provider=scripted", "-c", f"model_providers.scripted={provider}"]
    return Launch(["exec", *settings, PROMPT], {})


def configure_gemini(home: Path, _project: Path) -> None:
    settings = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    put(home / ".gemini/settings.json", json.dumps(settings))


def gemini(address: str) -> Launch:
    return Launch(
        ["--yolo", "--model", "gemini-2.5-flash", "--prompt", PROMPT],
        {
            "GOOGLE_GEMINI_BASE_URL": address,
            "GEMINI_API_KEY": "scripted",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        },
    )


def copilot(address: str, model: str = "claude-sonnet-4.5", **provider: str) -> Launch:
    settings = {"BASE_URL": f"{address}/copilot", "API_KEY": "scripted"}
    settings |= provider or {"TYPE": "anthropic"}
    return Launch(
        ["-p", PROMPT, "--allow-all", "--no-auto-update", "--model", model],
        {"COPILOT_OFFLINE": "true", "COPILOT_ALLOW_ALL": "true"}
        | {f"COPILOT_PROVIDER_{name}": value for name, value in settings.items()},
    )


def opencode(address: str, model: str = "scripted") -> Launch:
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{address}/v1", "apiKey": "scripted"},
        "models": {model: {}},
    }
    config = {
        "provider": {"scripted": provider},
        "share": "disabled",
        "permission": {"external_directory": "allow"},
    }
    off = ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")
    return Launch(
        ["run", "--model", f"scripted/{model}", "--title", "Night", PROMPT],
        {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}
        | {f"OPENCODE_DISABLE_{name}": "true" for name in off},
    )


def configure_pi(home: Path, _project: Path) -> None:
    put(home / ".pi/agent/settings.json", json.dumps({"enableInstallTelemetry": False}))


def pi(address: str) -> Launch:
    provider = {"baseUrl": address, "api": "anthropic-messages", "apiKey": "scripted"}
    models = {"providers": {"scripted": provider | {"models": [{"id": "scripted"}]}}}
    return Launch(
        ["--provider", "scripted", "--model", "scripted", "--print", PROMPT],
        {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": json.dumps(models)},
    )


def configure_qwen(home: Path, _project: Path) -> None:
    settings = {
        "privacy": {"usageStatisticsEnabled": False},
        "general": {"enableAutoUpdate": False},
        "memory": {"enableManagedAutoMemory": False},
    }
    put(home / ".qwen/settings.json", json.dumps(settings))


def qwen(address: str) -> Launch:
    return Launch(
        ["--yolo", "--auth-type", "anthropic", "--prompt", PROMPT],
        {
            "ANTHROPIC_BASE_URL": address,
            "ANTHROPIC_API_KEY": "scripted",
            "ANTHROPIC_MODEL": "scripted",
            "QWEN_CODE_NO_RELAUNCH": "true",
        },
    )


def replacement(path: Path, old: str, new: str) -> dict[str, str]:
    return {"file_path": str(path), "old_string": old, "new_string": new}


def patch(path: Path, old: str, new: str) -> str:
    return f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n+{new}\n*** End Patch\n"


HOSTS = [
    Host(
        "claude",
        lambda _home, _project: None,
        claude,
        ".claude/settings.json",
        shell=lambda command: Call("Bash", {"command": command}),
        edit=lambda path, old, new: [
            Call("Read", {"file_path": str(path)}),
            Call("Edit", replacement(path, old, new)),
        ],
        mcp=lambda tool, arguments: Call(f"mcp__assize__{tool}", arguments),
    ),
    Host(
        "codex",
        configure_codex,
        codex,
        ".codex/hooks.json",
        shell=lambda command: Call("exec_command", {"cmd": command, "login": False}),
        edit=lambda path, old, new: [Call("apply_patch", patch(path, old, new))],
        mcp=lambda tool, arguments: Call(tool, arguments, namespace="mcp__assize"),
    ),
    Host(
        "gemini",
        configure_gemini,
        gemini,
        ".gemini/settings.json",
        shell=lambda command: Call("run_shell_command", {"command": command}),
        edit=lambda path, old, new: [
            Call("replace", {**replacement(path, old, new), "instruction": "Edit it."})
        ],
        mcp=lambda tool, arguments: Call(f"mcp_assize_{tool}", arguments),
    ),
    Host(
        "copilot",
        lambda home, _project: put(home / ".copilot/settings.json", '{"autoUpdate": false}'),
        copilot,
        ".copilot/hooks/assize.json",
        shell=lambda command: Call("bash", {"command": command, "description": "Run it"}),
        edit=lambda path, old, new: [
            Call("edit", {"path": str(path), "old_str": old, "new_str": new})
        ],
        mcp=lambda tool, arguments: Call(f"assize-{tool}", arguments),
    ),
    Host(
        "opencode",
        lambda _home, _project: None,
        opencode,
        ".config/opencode/assize-hooks.json",
        shell=lambda command: Call("bash", {"command": command}),
        edit=lambda path, old, new: [
            Call("edit", {"filePath": str(path), "oldString": old, "newString": new})
        ],
        mcp=lambda tool, arguments: Call(f"assize_{tool}", arguments),
    ),
    Host(
        "pi",
        configure_pi,
        pi,
        ".pi/agent/assize-hooks.json",
        shell=lambda command: Call("bash", {"command": command}),
        edit=lambda path, old, new: [
            Call("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})
        ],
        mcp=lambda tool, arguments: Call(f"mcp__assize__{tool}", arguments),
    ),
    Host(
        "qwen",
        configure_qwen,
        qwen,
        ".qwen/settings.json",
        shell=lambda command: Call("run_shell_command", {"command": command}),
        edit=lambda path, old, new: [
            Call("read_file", {"file_path": str(path)}),
            Call("edit", replacement(path, old, new)),
        ],
        mcp=lambda tool, arguments: Call(f"mcp__assize__{tool}", arguments),
    ),
]
