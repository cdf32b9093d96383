"""The settings of `augment`. The defaults are the LC4-DViT authors', where their models can be had by name."""

from pydantic import BaseModel, ConfigDict, Field

from landform.llm.asking import DEFAULT_LLM


class Generation(BaseModel):
    """How to make synthetic images. A model is a hub name or a local path."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    super_resolution: bool = True
    describe: bool = True
    diffusion: bool = True
    gate: bool = True  # Flagged and non-finite images are rejected even without it.

    upscaler: str = "lllyasviel/Annotators/RealESRGAN_x4plus.pth"
    llm: str = DEFAULT_LLM
    checkpoint: str = "stable-diffusion-v1-5/stable-diffusion-v1-5"
    controlnet: str = "lllyasviel/control_v11p_sd15_canny"
    lora: str | None = None
    lora_weight: float = 1.0

    prompt: str = "top-down view, highly realistic satellite photograph, WorldView-3 style, sharp detail"
    negative_prompt: str = (
        "(low quality:2), blurry, overexposed, oversaturated, drawing, painting, 3d render, fantasy, people, animals, "
        "watermark, text, logo, frame"
    )
    size: int = Field(1024, ge=8, le=2048, multiple_of=8)  # Of the longer side.
    steps: int = Field(30, ge=1, le=500)
    guidance: float = Field(7.0, ge=0)
    strength: float = Field(0.6, gt=0, le=1)
    control_weight: float = Field(1.0, ge=0)
    canny: tuple[float, float] = (90, 180)

    per_source: int = Field(2, ge=0, le=100)  # Diffusion images for each source of the largest class,
    balance: bool = True  # and as many in the others as make all classes equal. Otherwise the same for each source.
    seed: int = Field(0, ge=0)
