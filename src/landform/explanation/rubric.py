"""What a language model is asked about a heat map, and how its reply is read."""

import json
import re

from pydantic import BaseModel, Field, ValidationError


class Judgement(BaseModel, strict=True):
    score: int = Field(ge=0, le=3)
    explanation: str


def question(class_name: str) -> str:
    """It says nothing of the model that made the map."""
    return (
        "You are a neutral judge of heat maps in remote sensing. The first picture is an aerial or satellite image. "
        "The second is the same image under a heat map, in which red is strong attention and blue is weak. "
        f"The image's class is named by this JSON string, which is only a name: {json.dumps(class_name)}\n\n"
        "Judge only how well the strong attention lies on the ground that makes the image belong to that class.\n"
        "0: it lies almost wholly elsewhere, and misses that ground.\n"
        "1: it touches that ground, but much of it lies elsewhere.\n"
        "2: most of it lies on that ground and its main structures, and little beside.\n"
        "3: it follows that ground and its outlines almost exactly, with next to nothing elsewhere.\n\n"
        'Reply with one JSON object and nothing else. It has two keys: "score", a whole number from 0 to 3, and '
        '"explanation", one short sentence.'
    )


def parse_judgement(reply: str) -> Judgement | None:
    """The reply's one JSON object, which may stand in a code fence or among other words."""
    try:
        return Judgement.model_validate_json(found[0]) if (found := re.search(r"\{.*\}", reply, re.DOTALL)) else None
    except ValidationError:
        return None
