"""An experiment on a tiny random model, whose responses transformers itself generates."""

import json
import random
import warnings

import peft
import tokenizers
import torch
import transformers
from weights import tiny

WORDS = ["<eos>", "user", "assistant", *(f"w{number}" for number in range(157))]
CHAT = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}assistant"
SAMPLING = {"do_sample": True, "temperature": 0.8, "top_p": 0.9, "top_k": 40}


def save_base(folder, architecture="llama"):
    """Its logits are spread like a trained model's."""
    torch.manual_seed(0)
    model = tiny.ARCHITECTURES[architecture]()
    with torch.no_grad():
        model.lm_head.weight.mul_(40)
    model.generation_config = transformers.GenerationConfig()
    model.save_pretrained(folder)
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<eos>"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words, eos_token="<eos>", chat_template=CHAT)
    tokenizer.save_pretrained(folder)
    return folder


def adapted(model, adapter):
    with warnings.catch_warnings(action="ignore"):
        return peft.PeftModel.from_pretrained(model, adapter)


def generated(model, count=20, **decoding):
    """Rows whose prompt is what the chat template makes of their question."""
    rng = random.Random(0)
    questions = [" ".join(rng.choices(WORDS[3:], k=5)) for _ in range(count)]
    prompts = [f"user {question} assistant" for question in questions]
    ids = torch.tensor([[WORDS.index(word) for word in prompt.split()] for prompt in prompts]).to(model.device)
    torch.manual_seed(1)
    options = {"max_new_tokens": 12, "eos_token_id": 0, "pad_token_id": 0, **decoding}
    written = model.generate(input_ids=ids, attention_mask=torch.ones_like(ids), **options)[:, ids.shape[1] :].tolist()
    return [
        {
            "id": f"q{number}",
            "question": question,
            "prompt": prompt,
            "response": " ".join(WORDS[token] for token in tokens if token),
            "token_ids": tokens,
        }
        for number, (question, prompt, tokens) in enumerate(zip(questions, prompts, written, strict=True))
    ]


def store(folder, rows, adapter="adapters/one", name="run", without=(), **settings):
    rows = [{field: value for field, value in row.items() if field not in without} for row in rows]
    path = folder / "results" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"model": "base", "adapter": adapter, **settings, "rows": rows}, indent=1))
    return path


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
