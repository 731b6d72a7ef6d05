"""The switches that the rules read, in three groups. `docs/policy.md` is generated from the comments here."""

import dataclasses
from collections.abc import KeysView
from typing import Any, Literal, get_args, get_origin

import msgspec

from ..core.errors import PolicyError
from ..core.settings import EFFORTS
from ..core.values import MB

WEB_IMAGES = frozenset({"image/png", "image/jpeg", "image/gif", "image/webp"})
_MEDIA = frozenset(kind + how for kind in ("image", "document", "audio", "video") for how in ("", ":url", ":inline"))


@dataclasses.dataclass(frozen=True, kw_only=True)
class Demands:
    """What the host and its model accept. A request that breaks one of these is repaired, with or without `tidy`."""

    # The model's id, for deciding whose reasoning it may read.
    model: str = ""
    # Its family, such as `claude` or `gemini`; empty if unknown.
    family: str = ""

    # The characters of a call id: any; `[A-Za-z0-9_-]`; those with `.` and `:`; or nine letters or digits.
    id_charset: Literal["any", "plain", "dotted", "nine"] = "any"
    # The longest call id; 0 for no limit.
    id_max_length: int = 0
    # Where two calls may not share an id.
    ids_unique_in: Literal["nothing", "turn", "history"] = "turn"
    # Tool names are limited to `[A-Za-z0-9_-]`.
    plain_tool_names: bool = False
    # So are the names of declared tools, though a history may hold others.
    plain_declared_names: bool = False
    # The longest tool name; 0 for no limit.
    name_max_length: int = 0
    # Arguments sent as text must parse as JSON.
    arguments_must_parse: bool = False
    # Arguments may be an object where the format asks for text.
    arguments_may_be_objects: bool = False
    # The template has no tool turns: calls and results are written as labelled text.
    tools_as_text: bool = False

    # Results directly follow their call.
    results_adjacent: bool = True
    # Results come before anything else in their message.
    results_first: bool = False
    # All results of a turn are in one message.
    results_together: bool = False
    # Nothing follows the results in the last message.
    results_end_alone: bool = False
    # A pairing fault that is left unrepaired is an error.
    assert_pairing: bool = False
    # A call marked async needs no result.
    async_calls: bool = False
    # A stand-in result says just `aborted`.
    terse_stand_in: bool = False
    # Where text may stand in a turn with calls.
    text_after_call: Literal["allowed", "not-last", "never"] = "allowed"
    # An error result has text, and nothing but text.
    error_results_text_only: bool = False
    # Media inside a result: accepted; moved out when converting; or always moved out.
    result_media: Literal["accepted", "unknown", "refused"] = "accepted"

    # Empty text blocks, and messages of only whitespace, are refused.
    refuses_blank_text: bool = False
    # Empty text inside a result is refused.
    refuses_blank_in_results: bool = False
    # A message without content is refused.
    refuses_empty_messages: bool = False
    # Null content and `tool_calls: []` are refused.
    strict_schema: bool = False
    # Message keys that the host refuses.
    refused_fields: frozenset[str] = frozenset()
    # If set, the only content part types that the host takes.
    part_types: frozenset[str] | None = None
    # What the role `developer` is called here, or `system` if that is the one refused; empty if both pass.
    system_role: Literal["", "system", "developer"] = ""
    # The most cache markers in a request, whose order of lifetimes then counts too; 0 if they are not checked.
    max_cache_markers: int = 0

    # Settings that the model is known to refuse are repaired within one format too, and not only in a conversion.
    checks_settings: bool = True
    # Keys of a body that the host refuses or ignores. A setting moves to its other key, if it has one.
    refused_keys: frozenset[str] = frozenset()
    # If set, the only keys that stay in a body which names a model of another family.
    known_keys: frozenset[str] | None = None
    # Settings that a conversion leaves out, since the host or model is not known to take them.
    doubtful_settings: frozenset[str] = frozenset()
    # The key that a conversion gives the output limit, where the format has two.
    output_limit_key: str = "max_tokens"
    # The highest output limit; 0 if unknown.
    max_output_tokens: int = 0
    # The lowest output limit; 0 if unknown.
    min_output_tokens: int = 0
    # The highest temperature; 0 if unknown.
    max_temperature: float = 0.0
    # When the model takes no `top_k` or penalty, and no temperature but 1.
    fixed_sampling: Literal["never", "while-reasoning", "always"] = "never"
    # The lowest `top_p` that it takes then.
    fixed_min_top_p: float = 1.0
    # `top_p` is refused beside a temperature.
    temperature_or_top_p: bool = False
    # The most stop sequences; 0 for no limit.
    max_stop_sequences: int = 0
    # A stop sequence of only whitespace is refused.
    refuses_blank_stops: bool = False
    # The reasoning efforts that the model takes; None if unknown.
    efforts: frozenset[str] | None = None
    # Which it takes of `enabled`, `adaptive`, `disabled` and `between_tools` thinking; None if unknown.
    thinking_types: frozenset[str] | None = None
    # The lowest thinking budget; 0 if a conversion should give none.
    min_budget: int = 0
    # The highest thinking budget; 0 if unknown.
    max_budget: int = 0
    # The thinking budget must be below the output limit.
    budget_within_limit: bool = False
    # A forced tool call: allowed; unless thinking has a budget; unless thinking is on; or refused.
    forced_tool: Literal["allowed", "unless-budget", "unless-thinking", "refused"] = "allowed"
    # Reasoning beside function tools: allowed; only if the request does not ask for it; or it must be turned off.
    reasoning_beside_tools: Literal["allowed", "unasked", "refused"] = "allowed"
    # A strict schema: any; closed objects with every property required; or closed objects and no bounds on values.
    strict_schemas: Literal["any", "all-required", "no-bounds"] = "any"
    # JSON output may be asked for beside tools.
    json_beside_tools: bool = True
    # JSON mode is refused unless the prompt mentions JSON.
    json_mode_needs_word: bool = False
    # The vendor's SDK takes keys that it does not know in `extra_body`.
    sdk_has_extra_body: bool = True

    # Where a system message may stand.
    system_position: Literal["anywhere", "after-user", "not-after-reply", "leading", "first", "nowhere"] = "anywhere"
    # What the first turn must be: anything; not a call; or the user's.
    first_turn: Literal["any", "not-call", "user"] = "any"
    # The history must hold a user turn.
    needs_user_turn: bool = False
    # Which neighbouring turns of one role are refused: none; an assistant turn before a call; or all.
    alternation: Literal["free", "before-call", "strict"] = "free"
    # A user turn may not directly follow results.
    refuses_user_after_tool: bool = False
    # A last assistant turn: allowed; allowed if only one; unless thinking is on; only if flagged; or refused.
    prefill: Literal["allowed", "single", "unless-thinking", "flagged", "refused"] = "allowed"
    # A prefill may not end in whitespace.
    trims_prefill: bool = False

    # The target verifies thinking signatures: valid blocks stay as they are, unsigned and stale ones go.
    preserve_signatures: bool = False
    # Thinking is signed over everything before it.
    prefix_bound: bool = False
    # Reasoning goes back only to the very model that made it.
    reasoning_needs_same_model: bool = False
    # The target refuses all reasoning.
    refuses_reasoning: bool = False
    # A turn may not end with reasoning.
    refuses_trailing_reasoning: bool = False
    # Turns with calls need reasoning: never; in the running loop; or all of them once tools are sent.
    requires_reasoning: Literal["never", "open-turn", "with-tools"] = "never"
    # The model thinks unless the request says otherwise.
    thinks_by_default: bool = True
    # The Chat Completions key for reasoning text. If it is empty or refused, such text is left out.
    reasoning_field: str = "reasoning_content"
    # Thought signatures: not read; must be base64; or also required on the first call of each running step.
    thought_signatures: Literal["ignored", "checked", "required"] = "ignored"
    # OpenAI's rules on Responses items and their ids apply.
    checks_items: bool = False
    # The server can look items up by id.
    stores_items: bool = True

    # Media that is refused, as `kind`, `kind:url` or `kind:inline`.
    refused_media: frozenset[str] = frozenset()
    # Documents are sent as `document_url` parts.
    documents_as_urls: bool = False
    # An `input_audio` part holds just its base64 text.
    audio_as_string: bool = False
    # An assistant turn may hold media.
    assistant_media: bool = True
    # The image types that the target reads.
    image_types: frozenset[str] = WEB_IMAGES
    # Base64 may use the URL-safe alphabet.
    url_safe_base64: bool = False
    # The declared image type must match the bytes.
    checks_image_type: bool = False
    # The longest base64 text of one image.
    image_max_bytes: int = 64 * MB
    # The longest side of an image; 0 for no limit.
    image_max_side: int = 0
    # The longest side once a request has more than 20 images; 0 for no such limit.
    crowded_image_max_side: int = 0
    # Documents count towards those 20.
    documents_crowd: bool = False
    # The most images in a request; 0 for no limit.
    max_images: int = 0
    # The most images in a message; 0 for no limit.
    max_images_per_message: int = 0
    # The largest request; 0 for no limit.
    max_request_bytes: int = 0


@dataclasses.dataclass(frozen=True, kw_only=True)
class Housekeeping:
    """What we choose to do, most of it only under `tidy`. These are OpenClaw's switches, under Python names."""

    # Under tidy, `images-only` leaves ids and thought signatures as they are.
    sanitize_mode: Literal["full", "images-only"] = "images-only"
    # Under tidy, rewrite call ids to `tool_call_id_mode`.
    sanitize_tool_call_ids: bool = False
    # Letters and digits; exactly nine of them; or `call_` and up to 64 characters in all.
    tool_call_id_mode: Literal["strict", "strict9", "responses"] = "strict"
    # Tidying keeps `toolu_` ids.
    preserve_native_anthropic_tool_use_ids: bool = False
    # Tidying keeps Kimi's `functions.name:0` ids.
    preserve_native_kimi_ids: bool = False
    # Move, drop and add results until each call has one.
    repair_tool_use_result_pairing: bool = True
    # An unanswered call gets a stand-in result. If off, the call is dropped.
    allow_synthetic_tool_results: bool = True
    # Runtime context is replayed in place for good, instead of for its own turn only.
    append_only_runtime_context: bool = False
    # Under tidy, remove thought signatures that are not base64.
    sanitize_thought_signatures: bool = False
    # Under tidy, remove thinking from all but the latest reply and the running tool loop.
    drop_thinking_blocks: bool = False
    # Under tidy, remove reasoning from all but the running tool loop, unless the host requires it on all turns.
    drop_reasoning_from_history: bool = False
    # Under tidy, put a user turn before a history that starts with the assistant.
    apply_google_turn_ordering: bool = False
    # Under tidy, merge neighbouring assistant turns.
    validate_gemini_turns: bool = False
    # Under tidy, merge neighbouring assistant turns and neighbouring user turns.
    validate_anthropic_turns: bool = False
    # Under tidy, the longest side of an image.
    image_max_dimension_px: int = 1200
    # If set, an unanswered call to any other tool is dropped. Letter case is ignored.
    allowed_tool_names: frozenset[str] | None = None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Learnt:
    """What refusals have taught. A lesson also tightens the demands that it is about."""

    # The names of the lessons about the host, oldest first.
    lessons: tuple[str, ...] = ()
    # Digests of the signatures and item ids that were refused, oldest first.
    refused_digests: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Policy(Learnt, Housekeeping, Demands):
    """How histories are repaired for one target. Frozen: use `replace`."""

    def __post_init__(self) -> None:
        for name, field in FIELDS.items():
            value = getattr(self, name)
            if value is not field.default:
                object.__setattr__(self, name, checked(name, value))

    def replace(self, **changes: Any) -> "Policy":
        return dataclasses.replace(self, **{name: checked(name, value) for name, value in changes.items()})

    def differences(self) -> dict[str, Any]:
        """The fields that are not at their default."""
        return {name: getattr(self, name) for name, field in FIELDS.items() if getattr(self, name) != field.default}


FIELDS = {field.name: field for field in dataclasses.fields(Policy)}


def checked(name: str, value: object) -> Any:
    """The value as the field holds it: any collection will do for a set. A wrong name or value is an error."""
    if name not in FIELDS:
        raise PolicyError("Policy has no such field", name)
    kind = FIELDS[name].type
    try:
        value = msgspec.convert(list(value) if isinstance(value, KeysView) else value, kind)
    except msgspec.ValidationError as error:
        choices = f"; use one of {', '.join(map(repr, get_args(kind)))}" if get_origin(kind) is Literal else ""
        raise PolicyError(f"{error}{choices}", name) from None
    if isinstance(value, (int, float)) and value < 0:
        raise PolicyError("cannot be negative", name)
    if name == "refused_media" and isinstance(value, frozenset) and not value <= _MEDIA:
        raise PolicyError(f"use any of {', '.join(sorted(_MEDIA))}", name)
    if name == "efforts" and isinstance(value, frozenset) and not value <= set(EFFORTS):
        raise PolicyError(f"use any of {', '.join(EFFORTS)}", name)
    return value
