"""Asks SmolLM2 a question. It needs tokenizers 1.0 or later.

python chat.py tokenizer.json "What is the capital of France?" qemu-aarch64 ./chat
"""

import argparse
import subprocess

from tokenizers import Tokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("tokenizer")
parser.add_argument("question")
parser.add_argument("program", nargs="+")
parser.add_argument("--tokens", type=int, default=48, help="the longest answer")
options = parser.parse_args()

tokenizer = Tokenizer.from_file(options.tokenizer).compile()
prompt = tokenizer.encode(f"<|im_start|>user\n{options.question}<|im_end|>\n<|im_start|>assistant\n").ids
numbers = [options.tokens, tokenizer.token_to_id("<|im_end|>"), *prompt]
answer = subprocess.run([*options.program, *map(str, numbers)], stdout=subprocess.PIPE, check=True).stdout
print(tokenizer.decode([*map(int, answer.split())]))
