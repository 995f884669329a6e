# The recipe of both shipped bundles. Paths are relative to --data; docs/training.md says how to get the earlier bundles.
seed: 2
corpora:
  - {name: crema-d, path: speech/crema-d/manifest.csv, language: english, repeats: 0.6}
  - {name: emodb, path: speech/emodb/manifest.csv, language: german, repeats: 1.5, weight: 2}
  - {name: banglaser, path: speech/banglaser/manifest.csv, language: bangla, weight: 2}
  - {name: speechocean, path: speech/speechocean/manifest.csv, language: english, repeats: 0.3}
  - {name: librispeech, path: speech/librispeech/manifest.csv, language: english, repeats: 1}
  - {name: an4, path: speech/an4/manifest.csv, language: english, repeats: 0.5}
  - {name: emogator, path: speech/emogator/manifest.csv, role: wordless, repeats: 0.8}
  - {name: sounds, path: noise/manifest.csv, role: sounds}
cabins: 2500
renderings: 38
dev_renderings: 3
front_end:
  pncc: {low_hz: 120, high_hz: 7000}
  endpoints: {start_probability: 0.5, hold_probability: 0.3, sure_probability: 0.6, sure_s: 0.3}
head: {verdict_penalty: 40}
thresholds: {labels_right: 0.765, ordinary_called_calm: 0.83, ordinary_called_emotional: 0.012}
mask: {initial: 0.4.0/lite, scenes: 2400, epochs: 3, learning_rate: 0.0007, batch_size: 32, weight_decay: 0.1}
stream: {initial: 0.4.0/lite, epochs: 0}
verdict: {initial: 0.3.0/default, layers: 4, published_share: 0.5, epochs: 0}
shrunk: {million_multiply_adds: 300}
path_width: 12
teacher:
  pretrained: openai/whisper-large-v3-turbo@41f01f3fe87f28c78e2fbf8b568835947dd65ed9
  layers: 20
  pooled_layers: [6, 16, 20]
  frozen_layers: 4
  halved_before: []
  epochs: 3
  learning_rate: 0.00004
  batch_size: 64
  weight_decay: 0.01
imitation:
  published_share: 0.4
  verdict: {epochs: 13, learning_rate: 0.006, head_rate_factor: 0.005, batch_size: 256, weight_decay: 0}
  stream: {epochs: 11, learning_rate: 0.05, head_rate_factor: 0.0006, batch_size: 256, weight_decay: 0.2}
