// Products of well-known models. Each is the fields of the form.

export const EXAMPLES = {
  "BERT-base, attention projection": { m: 128, n: 768, k: 768 },
  "BERT-base, feed-forward": { m: 128, n: 768, k: 3072 },
  "Llama 7B, one token": { m: 1, n: 4096, k: 4096 },
  "Llama 7B, one token, Q4_K": { m: 1, n: 4096, k: 4096, encoding: "Q4_K" },
  "Llama 7B, query with RoPE": { m: 64, n: 4096, k: 4096, steps: [{ op: "rope", head_dim: 128, mode: "neox" }] },
  "SmolLM2, gate with SiLU": { m: 32, n: 1536, k: 576, steps: [{ op: "silu" }, { op: "mulf", rhs: "up" }] },
  "ResNet-50, 3×3 convolution": { m: 784, n: 128, k: 1152 },
};

/** What a new step starts as, by the text of the button that adds it. */
export const FIRST_STEPS = {
  "Add RoPE": { op: "rope", head_dim: 64, mode: "neox" },
  "Add elementwise": { op: "mulf", rhs: 0.5 },
};
