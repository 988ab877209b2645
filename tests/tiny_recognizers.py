"""A tiny recogniser of each family, with random weights, saved in a folder."""

import json
from pathlib import Path

import pytest
import tokenizers
import torch
import transformers

LABELS = ["|", *"abcdefghijklmnopqrstuvwxyz'", "[UNK]", "[PAD]"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
WAV2VEC2 = SIZES | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}

PIECES = ["<unk>", "<pad>", "▁the", "▁The", "▁cat", "▁a", "▁dog", "▁O", "ka", "for", "s", ".", "<blank>"]
BLANK = len(PIECES) - 1

WINDOW_SECONDS = 4
END, START, NO_SPEECH = "<|endoftext|>", "<|startoftranscript|>", "<|nospeech|>"
SPECIAL = [END, START, "<|en|>", "<|de|>", "<|translate|>", "<|transcribe|>", NO_SPEECH, "<|notimestamps|>"]
WORDS = " The the cat cap hat sees a dog dock fog and then it runs home Graham Gray thank you very much for coming"


def saved_ctc(folder, kind="wav2vec2", extractor=None, auto="AutoModelForCTC", **options):
    """The tokenizer adds two tokens that the network has no columns for, as in many fine-tuned models."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **{"vocab_size": len(LABELS), "pad_token_id": 0} | options)
    getattr(transformers, auto).from_config(config).save_pretrained(folder)
    (extractor or transformers.Wav2Vec2FeatureExtractor(do_normalize=False)).save_pretrained(folder)
    vocabulary = Path(folder, "vocab.json")
    vocabulary.write_text(json.dumps({label: number for number, label in enumerate(LABELS)}))
    transformers.Wav2Vec2CTCTokenizer(str(vocabulary), unk_token="[UNK]", pad_token="[PAD]").save_pretrained(folder)
    return str(folder)


def saved_transducer(folder, kind, width=16, blank_bias=3):
    if not hasattr(transformers, f"AutoModelFor{kind}"):
        pytest.skip(f"this transformers has no {kind}")
    torch.manual_seed(1)
    sizes = {"hidden_size": width, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": width}
    config = transformers.AutoConfig.for_model(
        f"parakeet_{kind.lower()}",
        encoder_config=sizes | {"subsampling_conv_channels": 4, "initializer_range": 1.2 / width**0.5},
        vocab_size=len(PIECES),
        blank_token_id=BLANK,
        pad_token_id=1,
        decoder_hidden_size=width,
        initializer_range=2.8 / width**0.5,
        max_symbols_per_step=3 if kind == "RNNT" else 10,
    )
    network = getattr(transformers, f"AutoModelFor{kind}").from_config(config)
    with torch.no_grad():
        network.joint.head.bias[BLANK] += blank_bias * (kind == "TDT")
        network.joint.head.bias[len(PIECES) : len(PIECES) + 1] -= 5  # a duration of 0, which could go on for ever
    network.generation_config.decoder_start_token_id = BLANK
    network.generation_config.suppress_tokens = list(range(len(PIECES), network.joint.head.out_features)) or None
    network.save_pretrained(folder)
    transformers.ParakeetFeatureExtractor().save_pretrained(folder)
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE({piece: at for at, piece in enumerate(PIECES)}, []))
    transformers.ParakeetTokenizer(tokenizer_object=pieces, unk_token="<unk>", pad_token="<pad>").save_pretrained(
        folder
    )
    return str(folder)


def whisper_tokenizer():
    engine = tokenizers.ByteLevelBPETokenizer()
    engine.train_from_iterator([WORDS] * 2, 400)
    fast = transformers.PreTrainedTokenizerFast(tokenizer_object=engine._tokenizer)
    fast.add_tokens(SPECIAL, special_tokens=True)
    return fast


def saved_whisper(folder, width=16):
    tokenizer = whisper_tokenizer()
    end, start = tokenizer.convert_tokens_to_ids([END, START])
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": width}
    config = transformers.WhisperConfig(
        vocab_size=len(tokenizer),
        d_model=width,
        max_source_positions=50 * WINDOW_SECONDS,
        max_target_positions=60,
        decoder_start_token_id=start,
        begin_suppress_tokens=None,
        init_std=1.2 / width**0.5,
        **dict.fromkeys(["bos_token_id", "eos_token_id", "pad_token_id"], end),
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
    )
    torch.manual_seed(0)
    transformers.WhisperForConditionalGeneration(config).save_pretrained(folder)
    transformers.WhisperFeatureExtractor(chunk_length=WINDOW_SECONDS).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
