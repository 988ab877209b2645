"""Pretrained causal Transformers, such as GPT-2, which Hugging Face's transformers runs."""
