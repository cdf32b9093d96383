"""Real diffusers and spandrel models, tiny and with random weights."""

import json
import string

import safetensors.torch
import torch


def write_upscaler(path):
    from spandrel.architectures.ESRGAN import ESRGAN

    torch.manual_seed(0)
    network = ESRGAN(num_filters=8, num_blocks=1, scale=4)
    for parameter in network.parameters():
        torch.nn.init.normal_(parameter, std=1 / parameter[0].numel() ** 0.5 if parameter.dim() > 1 else 0.01)
    weights = network.state_dict()
    *_, last_weight, last_bias = weights.values()
    last_weight *= 1.5
    last_bias += 0.5
    torch.save({"params_ema": weights}, path)
    return str(path)


def write_diffusion_models(folder):
    """The options of `augment` that name them. The tokenizer has a token for each character."""
    import diffusers
    import transformers

    torch.manual_seed(0)
    letters = string.ascii_lowercase + string.digits + ",.-'"
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{letter}</w>" for letter in letters)]
    (folder / "vocab.json").write_text(json.dumps({token: number for number, token in enumerate(tokens)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder, model_max_length=77)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    encoder = transformers.CLIPTextModel(
        transformers.CLIPTextConfig(vocab_size=len(tokens), bos_token_id=0, eos_token_id=1, **sizes)
    )
    blocks = {"block_out_channels": (8, 16), "layers_per_block": 1, "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
        cross_attention_dim=16,
        attention_head_dim=2,
        **blocks,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 2, up_block_types=("UpDecoderBlock2D",) * 2, **blocks
    )
    scheduler = diffusers.DDIMScheduler(
        steps_offset=1, clip_sample=False, beta_start=0.00085, beta_end=0.012, beta_schedule="scaled_linear"
    )
    diffusers.StableDiffusionPipeline(
        vae, encoder, tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    ).save_pretrained(folder / "base")
    controlnet = diffusers.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(8, 8))
    for parameter in controlnet.parameters():
        if not parameter.any():  # A fresh ControlNet has no effect.
            torch.nn.init.normal_(parameter, std=0.3)
    controlnet.save_pretrained(folder / "control")
    return {
        "checkpoint": str(folder / "base"),
        "controlnet": str(folder / "control"),
        "size": 32,
        "steps": 4,
        "prompt": "aerial",
        "negative_prompt": "(blur:2)",
    }


def write_lora(path, layer="unet.mid_block.attentions.0.transformer_blocks.0.attn2.to_v", width=16):
    torch.manual_seed(0)
    safetensors.torch.save_file(
        {f"{layer}.lora_A.weight": torch.randn(2, width), f"{layer}.lora_B.weight": torch.randn(width, 2)}, path
    )
    return str(path)
