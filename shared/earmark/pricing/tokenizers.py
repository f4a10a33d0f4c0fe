"""Tokenizer vocabularies, each pinned by its SHA-256. Nothing here uses the network."""

import json
import logging
import os
import re
import threading
from base64 import b64decode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from earmark.digest import digest_bytes

Tokenizer = Callable[[str], int]

DIRECTORY_VARIABLE = "EARMARK_VOCABULARIES"

# How OpenAI splits text before merging. tiktoken gives these out only along with a download.
CL100K_PATTERN = (
    r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+"
    r"|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
)
_LEAD, _ENDING = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
O200K_PATTERN = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_ENDING}|{_LEAD}{_UPPER}+{_LOWER}*{_ENDING}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def _byte_pairs(pattern: str, ranks: dict[bytes, int]) -> Tokenizer:
    from tiktoken import Encoding

    encoding = Encoding("pinned", pat_str=pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda text: len(encoding.encode_ordinary(text))


def _openai(pattern: str, data: bytes) -> Tokenizer:
    lines = map(bytes.split, data.splitlines())
    return _byte_pairs(pattern, {b64decode(token): int(rank) for token, rank in lines})


def _tekken(data: bytes) -> Tokenizer:
    document = json.loads(data)
    config = document["config"]
    used = document["vocab"][: config["default_vocab_size"] - config["default_num_special_tokens"]]
    return _byte_pairs(config["pattern"], {b64decode(t["token_bytes"]): t["rank"] for t in used})


def _sentencepiece(data: bytes) -> Tokenizer:
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=data)
    return lambda text: len(processor.encode(text))


@dataclass(frozen=True)
class Pin:
    """One vocabulary: the models that use it, where it is published, and its SHA-256."""

    models: str
    url: str
    sha256: str
    load: Callable[[bytes], Tokenizer]


_OPENAI = "https://openaipublic.blob.core.windows.net/encodings"
_GITHUB = "https://raw.githubusercontent.com"
PINS = {
    "o200k_base": Pin(
        "OpenAI, from GPT-4o on",
        f"{_OPENAI}/o200k_base.tiktoken",
        "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
        partial(_openai, O200K_PATTERN),
    ),
    "cl100k_base": Pin(
        "OpenAI GPT-4 and GPT-3.5",
        f"{_OPENAI}/cl100k_base.tiktoken",
        "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        partial(_openai, CL100K_PATTERN),
    ),
    "tekken": Pin(
        "Mistral, from NeMo on",
        f"{_GITHUB}/mistralai/mistral-common/c726553ca4bdfa4c78e47bb31fe452313ab4d932"
        "/src/mistral_common/data/tekken_240718.json",
        "eccd1665d2e477697c33cb7f0daa6f6dfefc57a0a6bceb66d4be52952f827516",
        _tekken,
    ),
    "gemma3": Pin(
        "Google Gemini",
        f"{_GITHUB}/google/gemma_pytorch/014acb7ac4563a5f77c76d7ff98f31b568c16508"
        "/tokenizer/gemma3_cleaned_262144_v2.spiece.model",
        "1299c11d7cf632ef3b4e11937501358ada021bbdf7c47638d13c0ee982f2e79c",
        _sentencepiece,
    ),
}

# The first match wins. Resellers keep the maker's model names, so the provider does not matter.
_MODELS = (
    (r"(gpt-4|gpt-3\.?5)(-|$)", "cl100k_base"),
    (r"(chat)?gpt-|codex|o\d", "o200k_base"),
    (r"gemini|gemma-3", "gemma3"),
    (r"(open-)?(mistral-7b|mixtral|mistral-tiny)|.*stral.*-(23\d\d|240[25])$", None),
    (r"(open-)?(mi|mini|code|dev|magi)stral|pixtral", "tekken"),
)


def vocabulary_of(model: str) -> str | None:
    name = model.rpartition("/")[2].lower()
    return next((found for pattern, found in _MODELS if re.match(pattern, name)), None)


def default_directory() -> Path:
    return Path(os.environ.get(DIRECTORY_VARIABLE) or "vocabularies")


class WrongFile(ValueError):
    """The bytes are not the pinned vocabulary."""


class Vocabularies:
    """A folder of vocabularies. Each is checked and loaded on first use."""

    def __init__(self, directory: Path, pins: Mapping[str, Pin] = PINS) -> None:
        self.directory, self.pins = directory, pins
        self._loaded: dict[str, Tokenizer | None] = {}
        self._loading = threading.Lock()

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError` or `WrongFile`."""
        return self._checked(name, (self.directory / name).read_bytes())

    def add(self, name: str, data: bytes) -> None:
        """Raises `WrongFile`, and writes nothing, unless `data` is the pinned vocabulary."""
        self._checked(name, data)
        self.directory.mkdir(parents=True, exist_ok=True)
        unfinished = self.directory / f".{name}.part"
        unfinished.write_bytes(data)
        unfinished.replace(self.directory / name)

    def tokenizer(self, model: str | None) -> Tokenizer | None:
        name = vocabulary_of(model) if model else None
        if name is None:
            return None
        if name not in self._loaded:
            with self._loading:
                if name not in self._loaded:
                    self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Tokenizer | None:
        try:
            return self.pins[name].load(self.read(name))
        except FileNotFoundError:
            return None
        except (OSError, WrongFile) as error:
            logging.getLogger(__name__).error("Counting bytes in place of %s. %s", name, error)
            return None

    def _checked(self, name: str, data: bytes) -> bytes:
        if (found := digest_bytes(data)) != (pinned := self.pins[name].sha256):
            raise WrongFile(f"The file is not {name}: its SHA-256 is {found}, not {pinned}.")
        return data
