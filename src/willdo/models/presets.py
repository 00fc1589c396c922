"""The endpoints that setup knows by name."""

from willdo.core.values import Record
from willdo.models.tiers import OPENAI_URL

OLLAMA_PORT = 11434


class Preset(Record):
    key: str
    title: str
    base_url: str
    hosted: bool = False
    """It needs a key, and what is sent to it leaves this machine."""


PRESETS = (
    Preset(key="ollama", title="Ollama", base_url=f"http://localhost:{OLLAMA_PORT}/v1"),
    Preset(key="lmstudio", title="LM Studio", base_url="http://localhost:1234/v1"),
    Preset(key="llamacpp", title="llama.cpp", base_url="http://localhost:8080/v1"),
    Preset(key="vllm", title="vLLM", base_url="http://localhost:8000/v1"),
    Preset(key="openai", title="OpenAI", base_url=OPENAI_URL, hosted=True),
    Preset(key="anthropic", title="Anthropic", base_url="https://api.anthropic.com/v1", hosted=True),
    Preset(
        key="gemini",
        title="Google Gemini",
        base_url="https://generativelanguage.googleapis.com/v1beta/openai",
        hosted=True,
    ),
    Preset(key="openrouter", title="OpenRouter", base_url="https://openrouter.ai/api/v1", hosted=True),
    Preset(key="groq", title="Groq", base_url="https://api.groq.com/openai/v1", hosted=True),
    Preset(key="mistral", title="Mistral", base_url="https://api.mistral.ai/v1", hosted=True),
    Preset(key="deepseek", title="DeepSeek", base_url="https://api.deepseek.com/v1", hosted=True),
)
