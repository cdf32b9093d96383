"""Vision-language models, which describe images and judge heat maps."""
