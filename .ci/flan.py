"""Runs a command while FLAN-T5 answers chat completions on loopback."""

import json
import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

NAME = "google/flan-t5-small"

torch.set_num_threads(1)  # The tests need the other cores.
tokenizer = AutoTokenizer.from_pretrained(NAME)
model = AutoModelForSeq2SeqLM.from_pretrained(NAME)


def complete(request: dict[str, Any]) -> dict[str, Any]:
    """The model knows no roles, so it reads the messages as one text."""
    text = "\n\n".join(message["content"] for message in request["messages"])
    prompt = tokenizer(text, return_tensors="pt")
    [tokens] = model.generate(**prompt, max_new_tokens=request.get("max_tokens", 128))
    reply = {"role": "assistant", "content": tokenizer.decode(tokens, skip_special_tokens=True)}
    ending = "stop" if tokens[-1] == tokenizer.eos_token_id else "length"
    return {
        "model": NAME,
        "choices": [{"index": 0, "message": reply, "finish_reason": ending}],
        "usage": {"prompt_tokens": prompt.input_ids.numel(), "completion_tokens": len(tokens) - 1},
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(complete(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: object = None, size: object = None) -> None:
        pass


server = HTTPServer(("127.0.0.1", 0), Handler)
Thread(target=server.serve_forever, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}/v1"
variables = {"CLAIMC_TEST_BASE_URL": address, "CLAIMC_TEST_MODEL": NAME}
sys.exit(subprocess.call(sys.argv[1:], env=os.environ | variables))
