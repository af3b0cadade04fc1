"""The many spellings of providers' and models' names."""

import re

LOCAL = frozenset(
    {
        "ollama",
        "huggingface",
        "llamacpp",
        "gpt4all",
        "vllm",
        "lmstudio",
        "llamafile",
        "mlx",
        "local",
    }
)

#: The table's id for what LangChain, LiteLLM and OpenTelemetry call a provider. The first wins.
_PROVIDERS = [
    (re.compile(pattern), provider)
    for pattern, provider in {
        r".*bedrock.*|amazon": "aws",
        r"az(ure.*|\.ai.*)": "azure",
        r".*vertex.*|google.*|gcp\..*|gemini": "google",
        r"(chat)?ollama.*": "ollama",
        r"hugging_?face(_?(pipeline|hub|endpoint))?|hf": "huggingface",
        r"llama.?cpp": "llamacpp",
        r"lm.?studio": "lmstudio",
        r"(hosted_)?vllm.*": "vllm",
        r"x.?ai": "x-ai",
        r"mistral.?ai": "mistral",
        r"together.?ai": "together",
        r"fireworks.?ai": "fireworks",
        r"moonshot(.ai)?": "moonshotai",
        r"voyage": "voyageai",
        r"cohere.chat": "cohere",
        r"openai-chat|text-completion-openai": "openai",
        r"anthropic-(chat|llm)": "anthropic",
    }.items()
]

_DATE = re.compile(r"[-@](20\d\d-?[01]\d-?[0-3]\d|[01]\d[0-3]\d|2\d[01]\d|00\d)$")
_REVISION = re.compile(r"-v\d+(:\d+)?(?=@|$)|:\d+$|-latest$")
_REGION = re.compile(r"^(us|us-gov|eu|apac|au|jp|ca|global|regional)\.")
_BEDROCK_VENDOR = re.compile(r"^(anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen)\.")
_PUBLIC_ARN = re.compile(r"^arn:[^/]*:(foundation-model|inference-profile)/")
_RESOURCE_PATH = re.compile(r"^((projects/.+/)?publishers/[^/]+/)?models/")


def provider_id(provider: str | None) -> str | None:
    if not provider:
        return None
    name = provider.strip().lower()
    return next((known for pattern, known in _PROVIDERS if pattern.fullmatch(name)), name)


def without_path(name: str) -> str:
    """The model at the end of a Google resource name or of a public model's ARN."""
    return _RESOURCE_PATH.sub("", _PUBLIC_ARN.sub("", name))


def without_date(name: str) -> str:
    return _DATE.sub("", name)


def without_region(name: str) -> str:
    return _REGION.sub("", name)


def family(name: str) -> str:
    """The name without what only tells a region or a release."""
    return without_date(_REVISION.sub("", _BEDROCK_VENDOR.sub("", without_region(name))))


def is_bedrock(name: str) -> bool:
    return name.startswith("arn:") or bool(_BEDROCK_VENDOR.match(without_region(name)))


def fine_tuned_base(name: str) -> str | None:
    """`ft:BASE` for a fine-tuned model of OpenAI or Azure."""
    if name.startswith("ft:"):
        return "ft:" + name.split(":")[1]
    base, mark, _ = name.replace(":ft-", ".ft-").partition(".ft-")
    return f"ft:{base}" if mark else None


def spellings(name: str) -> list[str]:
    """The names under which a user may have priced this model, the most exact first."""
    found = [name, name := without_path(name)]
    while "/" in name and not name.startswith("arn:"):
        found.append(name := name.partition("/")[2])
    if tuned := fine_tuned_base(name):
        found += [tuned, without_date(tuned)]
    else:
        found += [*map(without_date, found), name.removesuffix(":latest")]
        if is_bedrock(name):
            found += [without_region(name), family(name)]
    return list(dict.fromkeys(found))
